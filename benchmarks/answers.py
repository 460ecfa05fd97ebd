"""Answers as digests that are small enough to pass between processes and compare."""

from itertools import combinations


class DisagreementError(Exception):
    """Two contenders gave different answers, so their times say nothing."""


def digest(rows):
    """Count some hashable rows, and hash them in a way that ignores their order."""
    hashes = list(map(hash, rows))
    return len(hashes), sum(hashes) % 2**64


def of_itemsets(itemsets):
    """Digest pairs of items and count."""
    return {"itemsets": digest((frozenset(items), count) for items, count in itemsets)}


def of_rules(rules):
    """Digest rows that start with antecedent, consequent and count."""
    rows = [(frozenset(rule[0]), frozenset(rule[1]), rule[2]) for rule in rules]
    return {"rules": digest(rows), "simple rules": digest(row for row in rows if len(row[1]) == 1)}


def of_result(result):
    """Digest what ``mine`` or ``refresh`` gave."""
    return of_itemsets(result.itemsets) | of_rules(result.rules)


def check_agreement(work, answers):
    """Compare answers, by contender, on every part that two of them both give."""
    for (name, answer), (other_name, other) in combinations(answers.items(), 2):
        shared = answer.keys() & other.keys()
        if not shared:
            raise DisagreementError(f"{work}: {name} and {other_name} gave nothing to compare")
        for part in shared:
            if answer[part] != other[part]:
                raise DisagreementError(
                    f"{work}: {part} (number, hash) are {answer[part]} from {name}, "
                    f"but {other[part]} from {other_name}"
                )


def check_figures(work, *figures):
    """Compare the answers behind some figures."""
    check_agreement(work, {figure.name: figure.answer for figure in figures})
