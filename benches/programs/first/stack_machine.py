"""Runs a prime-counting program on a small stack machine with string opcodes."""

import sys

SOURCE = """
        push 2; store n; push 0; store found
next:   push 2; store d
trial:  load d; dup; mul; load n; gt; jnz prime
        load n; load d; mod; jz skip
        load d; push 1; add; store d; jmp trial
prime:  load found; push 1; add; store found
skip:   load n; push 1; add; dup; store n; load limit; gt; jz next
        load found; halt
"""


def assemble(source):
    labels, code = {}, []
    for line in source.strip().splitlines():
        label, _, line = line.rpartition(":")
        labels[label] = len(code)
        for instruction in line.split(";"):
            op, _, arg = instruction.strip().partition(" ")
            code.append((op, int(arg) if arg.isdigit() else arg))
    return [(op, labels[arg] if op.startswith("j") else arg) for op, arg in code]


class Machine:
    def __init__(self, code, **variables):
        self.code = code
        self.variables = variables
        self.stack = []
        self.pc = 0
        self.steps = 0

    def run(self):
        stack = self.stack
        while True:
            op, arg = self.code[self.pc]
            self.pc += 1
            self.steps += 1
            if op == "load":
                stack.append(self.variables[arg])
            elif op == "push":
                stack.append(arg)
            elif op == "store":
                self.variables[arg] = stack.pop()
            elif op == "dup":
                stack.append(stack[-1])
            elif op == "jmp":
                self.pc = arg
            elif op in ("jz", "jnz"):
                if bool(stack.pop()) == (op == "jnz"):
                    self.pc = arg
            elif op == "halt":
                return stack.pop()
            else:
                right = stack.pop()
                stack.append(self.arithmetic(op, stack.pop(), right))

    @staticmethod
    def arithmetic(op, left, right):
        match op:
            case "add":
                return left + right
            case "mul":
                return left * right
            case "mod":
                return left % right
            case "gt":
                return left > right
        raise ValueError(op)


def main(scale):
    code = assemble(SOURCE)
    found = steps = 0
    for turn in range(max(1, round(20 * scale))):
        machine = Machine(code, limit=2000 + turn % 20)
        found += machine.run()
        steps += machine.steps
    print(found, steps)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
