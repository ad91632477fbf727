"""Shortest paths, centrality, spanning trees and clustering with networkx."""

import random
import sys

import networkx as nx


def main(scale):
    rng = random.Random(1)
    graph = nx.connected_watts_strogatz_graph(400, 8, 0.1, seed=1)
    for _, _, data in graph.edges(data=True):
        data["weight"] = rng.randint(1, 50)
    lengths = tree = triangles = 0
    central = []
    for turn in range(max(1, round(12 * scale))):
        for source in rng.sample(list(graph), 25):
            lengths += sum(nx.single_source_dijkstra_path_length(graph, source).values())
        scores = nx.betweenness_centrality(graph, k=30, seed=turn)
        central.append(max(scores, key=scores.get))
        tree += int(nx.minimum_spanning_tree(graph).size("weight"))
        triangles += sum(nx.triangles(graph).values()) + sum(nx.core_number(graph).values())
    print(lengths, tree, triangles, sum(central))


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
