"""Plays four-in-a-row against itself with alpha-beta search."""

import sys

ROWS, COLUMNS = 6, 7
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class Board:
    def __init__(self):
        self.cells = [[" "] * COLUMNS for _ in range(ROWS)]
        self.heights = [0] * COLUMNS
        self.nodes = 0

    def moves(self):
        return [column for column in (3, 2, 4, 1, 5, 0, 6) if self.heights[column] < ROWS]

    def drop(self, column, player):
        self.cells[self.heights[column]][column] = player
        self.heights[column] += 1

    def undo(self, column):
        self.heights[column] -= 1
        self.cells[self.heights[column]][column] = " "

    def longest_line(self, column):
        row = self.heights[column] - 1
        player = self.cells[row][column]
        longest = 1
        for dr, dc in DIRECTIONS:
            length = 1
            for sign in (1, -1):
                r, c = row + sign * dr, column + sign * dc
                while 0 <= r < ROWS and 0 <= c < COLUMNS and self.cells[r][c] == player:
                    length += 1
                    r += sign * dr
                    c += sign * dc
            longest = max(longest, length)
        return longest


def opponent(player):
    return "O" if player == "X" else "X"


def search(board, player, depth, alpha=float("-inf"), beta=float("inf")):
    best_move = None
    for column in board.moves():
        board.nodes += 1
        board.drop(column, player)
        line = board.longest_line(column)
        if line >= 4:
            score = 1000 + depth
        elif depth == 0 or not any(height < ROWS for height in board.heights):
            score = line * 3 - abs(column - 3)
        else:
            score = -search(board, opponent(player), depth - 1, -beta, -alpha)[0]
        board.undo(column)
        if score > alpha:
            alpha, best_move = score, column
        if alpha >= beta:
            break
    return alpha, best_move


def main(scale):
    nodes = plies = 0
    for game in range(max(1, round(90 * scale))):
        board, player = Board(), "O"
        board.drop(game % COLUMNS, "X")
        while board.moves():
            _, column = search(board, player, 3)
            board.drop(column, player)
            plies += 1
            if board.longest_line(column) >= 4:
                break
            player = opponent(player)
        nodes += board.nodes
    print(plies, nodes)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
