"""make trials ARGS='--context NAME': breaks operators on purpose, so give it a cluster that you can throw away."""

import re
import sys

import click

from benchmarks import harness
from benchmarks.trials.lab import Lab
from benchmarks.trials.rounds import run_all, score, trials_in


@click.command(help=__doc__)
@click.option("--context", required=True, help="The cluster. There is no default.")
@click.option("--operators", default="", help="Ask only about the resources of those that match this pattern.")
@click.option("--only", default="", help="Run only the trials whose description matches this pattern.")
@click.option("--most", type=int, help="Run only this many.")
@click.option("--seed", default=0, help="For their order.")
@click.option("--at-once", default=1, help="Run this many side by side, where they cannot affect each other.")
@click.option("--list", "lists", is_flag=True, help="Print the trials, and change nothing.")
def main(context, operators, only, most, seed, at_once, lists):
    lab = Lab(context)
    listing = lab.report("-A")
    trials = [t for t in trials_in(lab, listing, seed) if re.search(operators, t.operator) and re.search(only, str(t))]
    if lists:
        print(*trials[:most], sep="\n")
        return
    if not (results := run_all(lab, listing, trials[:most], at_once)):
        sys.exit("No fault gave a symptom. The cluster needs a namespace whose custom resources are all Ready.")
    score(results)
    sys.exit(f"Missed: {'; '.join(harness.missed)}" if harness.missed else 0)


main()
