"""Finds open reading frames, repeated k-mers and GC-rich windows in a genome."""

import random
import sys
from collections import defaultdict

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
STOPS = {"TAA", "TAG", "TGA"}


def reverse_complement(dna):
    return "".join(COMPLEMENT[base] for base in reversed(dna))


def reading_frames(dna):
    for offset in range(3):
        start = None
        for i in range(offset, len(dna) - 2, 3):
            codon = dna[i : i + 3]
            if start is None and codon == "ATG":
                start = i
            elif start is not None and codon in STOPS:
                yield start, i + 3
                start = None


def repeated_kmers(dna, k):
    positions = defaultdict(list)
    for i in range(len(dna) - k + 1):
        positions[dna[i : i + k]].append(i)
    return sum(1 for found in positions.values() if len(found) > 7)


def richest_window(dna, width):
    count = best = sum(base in "GC" for base in dna[:width])
    for leaving, entering in zip(dna, dna[width:]):
        count += (entering in "GC") - (leaving in "GC")
        if count > best:
            best = count
    return best


def near_matches(dna, motif, allowed):
    hits = 0
    for i in range(len(dna) - len(motif) + 1):
        if sum(a != b for a, b in zip(dna[i : i + len(motif)], motif)) <= allowed:
            hits += 1
    return hits


def main(scale):
    rng = random.Random(9)
    totals = [0, 0, 0, 0]
    for _ in range(max(1, round(30 * scale))):
        genome = "".join(rng.choices("ACGT", k=10_000))
        for strand in (genome, reverse_complement(genome)):
            totals[0] += max(end - start for start, end in reading_frames(strand))
            totals[1] += repeated_kmers(strand, 6)
            totals[2] += richest_window(strand, 100)
            totals[3] += near_matches(strand, "TATAAT", 1)
    print(totals)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
