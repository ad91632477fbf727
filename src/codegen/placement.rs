//! Places machine code so that its small loops lie in as few cache lines as they can. Cranelift
//! aligns no blocks, and a loop of a few cycles takes one more for each line that it runs into.

use cranelift_codegen::CompiledCode;

pub const LINE: u32 = 64;
/// The alignment that the constants after the code need.
const STEP: usize = 16;

/// How far after the start of a line the code should begin.
pub fn padding(code: &CompiledCode) -> u32 {
    let end_of = |block: u32| code.bb_starts.get(code.bb_starts.partition_point(|&start| start <= block)).copied();
    let loops =
        code.bb_edges.iter().filter(|(from, to)| to <= from).filter_map(|&(from, to)| Some((to, end_of(from)?)));
    best_padding(&loops.collect::<Vec<_>>())
}

fn best_padding(loops: &[(u32, u32)]) -> u32 {
    let small = || loops.iter().filter(|(start, end)| end - start <= 2 * LINE);
    let crossings = |by: &u32| small().map(|(start, end)| (end + by - 1) / LINE - (start + by) / LINE).sum::<u32>();
    (0..LINE).step_by(STEP).min_by_key(crossings).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::best_padding;

    #[test]
    fn a_small_loop_is_moved_into_one_line() {
        assert_eq!(best_padding(&[(10, 50)]), 0);
        assert_eq!(best_padding(&[(40, 80)]), 32);
        assert_eq!(best_padding(&[(40, 800)]), 0);
    }
}
