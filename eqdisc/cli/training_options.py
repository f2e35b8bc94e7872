"""The options that say how to train a network."""

import click

from eqdisc.cli.options import together
from eqdisc.pinn.options import CHOICES

training_options = together(
    click.option(
        "--optimizer",
        type=click.Choice(CHOICES["optimizer"], case_sensitive=False),
        help="How to train the PINN; by default gauss-newton.",
    ),
    click.option(
        "--activation",
        type=click.Choice(CHOICES["activation"], case_sensitive=False),
        help="The network's activation; by default tanh.",
    ),
    click.option("--depth", type=int, help="Hidden layers; by default 4 to identify, 6 to solve."),
    click.option("--width", type=int, help="Units a layer; by default grown as needed."),
    click.option("--samples", type=int, help="Data points a field and network."),
    click.option("--collocation", type=int, help="Points at which the equation is imposed."),
    click.option("--steps", type=int, help="The most optimiser steps."),
    click.option("--precision", type=float, help="The relative error at which to stop."),
    click.option("--device", metavar="cpu|cuda", help="By default CUDA where there is one."),
    click.option("--conserve", metavar="LAW,LAW|all", help="Conservation laws to penalise."),
    click.option(
        "--ramp",
        type=click.Choice(CHOICES["ramp"], case_sensitive=False),
        help="How the penalty switches on; by default exp.",
    ),
    click.option("--gamma", type=float, help="It switches on at a loss of about 1/gamma."),
)
"""Adds parameters that are named as `Training`'s fields, and are None where not given."""
