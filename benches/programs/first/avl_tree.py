"""Keeps an ordered map in an AVL tree, with recursive insertion and range queries by generator."""

import random
import sys


class Node:
    __slots__ = ("key", "value", "left", "right", "height")

    def __init__(self, key, value):
        self.key = key
        self.value = value
        self.left = self.right = None
        self.height = 1


def height(node):
    return node.height if node else 0


def refresh(node):
    node.height = 1 + max(height(node.left), height(node.right))
    return node


def rotate_right(node):
    top = node.left
    node.left, top.right = top.right, node
    refresh(node)
    return refresh(top)


def rotate_left(node):
    top = node.right
    node.right, top.left = top.left, node
    refresh(node)
    return refresh(top)


def insert(node, key, value):
    if node is None:
        return Node(key, value)
    if key < node.key:
        node.left = insert(node.left, key, value)
    elif key > node.key:
        node.right = insert(node.right, key, value)
    else:
        node.value = value
        return node
    lean = height(node.left) - height(node.right)
    if lean > 1:
        if key > node.left.key:
            node.left = rotate_left(node.left)
        return rotate_right(node)
    if lean < -1:
        if key < node.right.key:
            node.right = rotate_right(node.right)
        return rotate_left(node)
    return refresh(node)


def between(node, low, high):
    if node is None:
        return
    if low < node.key:
        yield from between(node.left, low, high)
    if low <= node.key <= high:
        yield node.key, node.value
    if node.key < high:
        yield from between(node.right, low, high)


def main(scale):
    rng = random.Random(6)
    keys = [rng.randrange(100_000) for _ in range(5000)]
    total = 0
    for turn in range(max(1, round(40 * scale))):
        root = None
        for position, key in enumerate(keys):
            root = insert(root, key ^ turn, position)
        for low in keys[:300]:
            total += sum(value for _, value in between(root, low, low + 800))
    print(total, root.height)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
