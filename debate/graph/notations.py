"""Graphs as GraphML, Cypher and GBRL. Each takes graphs by name, and no statement can break out of any."""

import html
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from arc.terminal import printable
from debate.graph.graph import Edge, Graph, Node

Graphs = Mapping[str, Graph]


def properties(part: Node | Edge, debate: str) -> dict[str, Any]:
    values = part.model_dump(exclude={"source", "target", "rule", "members"}, exclude_none=True) | {"debate": debate}
    # XML has no way to write control characters, or these two.
    return {k: re.sub("[\ufffe\uffff]", "\ufffd", printable(v)) if isinstance(v, str) else v for k, v in values.items()}


def graphml(graphs: Graphs) -> str:
    import networkx as nx

    whole: nx.MultiDiGraph[str] = nx.MultiDiGraph()
    for name, graph in graphs.items():
        prefix = f"{printable(name)}/" if len(graphs) > 1 else ""
        whole.add_nodes_from((prefix + node.id, properties(node, name)) for node in graph.nodes.values())
        for edge in graph.edges:
            whole.add_edge(
                prefix + edge.source, prefix + edge.target, f"e{whole.number_of_edges()}", **properties(edge, name)
            )
    nx.write_graphml(whole, file := io.BytesIO())
    return file.getvalue().decode()


def cypher(graphs: Graphs) -> str:
    def literal(value: object) -> str:
        # Cypher expands \uXXXX before it reads strings, so a backslash before a "u" could spell a quote.
        return json.dumps(value.replace("\\u", "\\ u") if isinstance(value, str) else value, ensure_ascii=False)

    def fields(part: Node | Edge, name: str) -> str:
        return "{" + ", ".join(f"`{key}`: {literal(value)}" for key, value in properties(part, name).items()) + "}"

    statements = []
    for name, graph in graphs.items():
        variable = {id: f"n{number}" for number, id in enumerate(graph.nodes, 1)}
        parts = [f"({variable[node.id]}:{node.kind.title()} {fields(node, name)})" for node in graph.nodes.values()]
        parts += [
            f"({variable[e.source]})-[:{e.relation.upper()} {fields(e, name)}]->({variable[e.target]})"
            for e in graph.edges
        ]
        statements.append("CREATE\n  " + ",\n  ".join(parts) + ";\n")
    return "".join(statements)


def gbrl_text(graph: Graph, masked: Node | Edge | None = None) -> str:
    number = {id: index for index, id in enumerate(graph.nodes, 1)}
    parts = [
        f"<s{number[node.id]}><:>{f'<t{number[node.id]}>' if node is masked else gbrl_statement(node)}"
        for node in graph.nodes.values()
    ]
    parts += ["<e1><:><rel1>"] * isinstance(masked, Edge)
    for edge in graph.edges:
        # Another edge between the same two nodes would give the masked one away.
        if (
            edge is masked
            or not isinstance(masked, Edge)
            or (edge.source, edge.target) != (masked.source, masked.target)
        ):
            parts.append(
                f"<s{number[edge.source]}><{'e1' if edge is masked else edge.relation}><s{number[edge.target]}>"
            )
    return "".join(f"{part}<;>" for part in parts)


def gbrl_statement(node: Node) -> str:
    return re.sub(
        "[\n\u2028\u2029]", lambda found: f"&#{ord(found[0])};", html.escape(printable(node.text), quote=False)
    )


def gbrl(graphs: Graphs) -> str:
    return "".join(gbrl_text(graph) + "\n" for graph in graphs.values())


def masked_pairs(graph: Graph) -> Iterator[tuple[str, str]]:
    """Edges that execution refutes are no training data."""
    for edge in graph.edges:
        if not edge.invalid:
            yield gbrl_text(graph, edge), f"<rel1><:><{edge.relation}><;>"
    linked = {end for edge in graph.edges for end in (edge.source, edge.target)}
    for number, node in enumerate(graph.nodes.values(), 1):
        if node.id in linked:
            yield gbrl_text(graph, node), f"<t{number}><:>{gbrl_statement(node)}<;>"


def gbrl_pairs(graphs: Graphs) -> str:
    pairs = (pair for graph in graphs.values() for pair in masked_pairs(graph))
    return "".join(json.dumps({"query": query, "answer": answer}) + "\n" for query, answer in pairs)


NOTATIONS = {"graphml": graphml, "cypher": cypher, "gbrl": gbrl, "gbrl-pairs": gbrl_pairs}
