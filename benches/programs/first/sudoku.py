"""Solves sudoku puzzles by backtracking, always filling the cell with the fewest candidates."""

import random
import sys

DIGITS = set(range(1, 10))


def make_puzzle(rng):
    digits = rng.sample(range(1, 10), 9)
    board = [[digits[(r * 3 + r // 3 + c) % 9] for c in range(9)] for r in range(9)]
    for cell in rng.sample(range(81), 54):
        board[cell // 9][cell % 9] = 0
    return board


def candidates(board, row, col):
    used = set(board[row])
    for r in range(9):
        used.add(board[r][col])
    top, left = row - row % 3, col - col % 3
    for r in range(top, top + 3):
        for c in range(left, left + 3):
            used.add(board[r][c])
    return [digit for digit in range(1, 10) if digit not in used]


def solve(board):
    best = None
    for row in range(9):
        for col in range(9):
            if board[row][col] == 0:
                options = candidates(board, row, col)
                if best is None or len(options) < len(best[2]):
                    best = (row, col, options)
    if best is None:
        return True
    row, col, options = best
    for digit in options:
        board[row][col] = digit
        if solve(board):
            return True
    board[row][col] = 0
    return False


def main(scale):
    rng = random.Random(2)
    corners = 0
    for _ in range(max(1, round(200 * scale))):
        board = make_puzzle(rng)
        assert solve(board) and all(set(row) == DIGITS for row in board)
        corners += board[0][0] * 100 + board[0][1] * 10 + board[8][8]
    print(corners)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
