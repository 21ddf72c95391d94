"""Add the builds published since the matrix was made.

Reads the index that pip is set to use. Metadata comes by range requests. The last patch of each minor
release is scanned, and then others until neighbours agree. An interrupted run goes on where it stopped.

examples:
  envsolve matrix update torch torchvision
  envsolve matrix update torch --torch-index https://download.pytorch.org/whl/cu126
  envsolve matrix update pytorch --channel conda-forge --no-scan
"""

from __future__ import annotations

import argparse
import os
import sys
from difflib import get_close_matches
from typing import TYPE_CHECKING

from envsolve.harvest.progress import Progress
from envsolve.harvest.recipes import Recipe, matches, recipes, shard
from envsolve.model.errors import InputError
from envsolve.model.versions import canonical
from envsolve.report.style import plain

if TYPE_CHECKING:
    from envsolve.harvest.update import Plan

_DEFAULT_CHANNEL = "conda-forge"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE", help="a name or a pattern such as 'cupy*' (default: all)")
    add("--index-url", metavar="URL", help="the index that stands for PyPI (default: pip's)")
    add("--no-index", action="store_true", help="read only what --torch-index and --channel name")
    add("--torch-index", action="append", default=[], metavar="URL", help="also read a PyTorch-style index")
    add("--channel", action="append", default=[], metavar="NAME_OR_URL", help="also read a conda channel")
    add("--no-scan", action="store_true", help="read metadata only, and fetch no binaries")
    add("--budget", type=int, metavar="MB", help="download at most this much of each project's wheels in one run")
    add("--shard", type=_shard, default=(1, 1), metavar="K/N", help="update only the Kth of N shares of the packages")
    add("--rebuild", action="store_true", help="derive known wheels' rows afresh, after a change to harvest.toml")
    add("--into", metavar="DIR", default="", help="update a checkout's data directory, not the overlay in your cache")


def _shard(text: str) -> tuple[int, int]:
    share, _, shares = text.partition("/")
    if not (share.isdecimal() and shares.isdecimal() and 1 <= int(share) <= int(shares)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a share such as 2/8")
    return int(share), int(shares)


def run(args: argparse.Namespace) -> int:
    chosen = shard(_chosen(args.packages), *args.shard)
    if not chosen:
        return 0
    if args.into and not os.path.isdir(args.into):
        raise InputError("not a directory", args.into)
    try:
        from envsolve.harvest.update import Harvester
    except ModuleNotFoundError as error:
        raise InputError(f"`matrix update` needs {error.name}: install envsolve with its `harvest` extra") from None
    only_conda = {recipe.name for recipe in chosen} - {recipe.name for recipe in chosen if not recipe.conda}
    channels = args.channel or ([_DEFAULT_CHANNEL] if args.packages and only_conda else [])
    progress = Progress(sys.stderr, plain)
    harvester = Harvester(_plan(args, channels), progress)
    try:
        found = {recipe.name for recipe in chosen if harvester.update(recipe)}
    except OSError as error:
        raise InputError(f"the matrix cannot be updated: {error.strerror}", error.filename) from None
    if progress.failures:
        raise InputError("some files could not be read; the rest is saved, and another run fetches only those")
    if not found:
        raise InputError(f"the sources list no builds of {', '.join(args.packages) or 'any package in the matrix'}")
    for name in sorted(set(map(canonical, args.packages)) & {recipe.name for recipe in chosen} - found):
        progress.warn(f"the sources list no builds of {name}")
    return 0


def _chosen(packages: list[str]) -> list[Recipe]:
    """The recipes asked for, with the conda packages that hold their kernels."""
    patterns = [canonical(package) for package in packages] or ["*"]
    names = sorted({recipe.name for recipe in recipes()})
    for pattern in patterns:
        if not any(matches(name, [pattern]) for name in names):
            close = get_close_matches(pattern, names, 1)
            hint = f"did you mean {close[0]}?" if close else f"it harvests {', '.join(names)}"
            raise InputError(f"the matrix has no recipe for {pattern!r}; {hint}")
    parts = {recipe.part for recipe in recipes() if matches(recipe.name, patterns)}
    return [recipe for recipe in recipes() if matches(recipe.name, patterns) or recipe.name in parts]


def _plan(args: argparse.Namespace, channels: list[str]) -> Plan:
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    from envsolve.harvest.update import Plan
    from envsolve.indexes import conda_settings, pip_settings
    from envsolve.indexes.errors import CannotAsk

    try:
        pip = pip_settings.read("pip")
        conda = conda_settings.read() if channels else conda_settings.CondaSettings({})
    except CannotAsk as error:
        raise InputError(str(error)) from None
    index = "" if args.no_index else args.index_url or pip.index or PYPI_SIMPLE_ENDPOINT
    if not (index or args.torch_index or channels):
        raise InputError("--no-index leaves nothing to read; add --torch-index or --channel")
    return Plan(
        index and _web_address(index),
        [_web_address(url) for url in args.torch_index],
        [_web_address(_located(address)) for channel in channels for address in conda.resolve(channel)],
        pip.network,
        conda.network,
        scan=not args.no_scan,
        budget=None if args.budget is None else args.budget * 2**20,
        rebuild=args.rebuild,
        into=args.into,
    )


def _located(channel: str) -> str:
    """Where conda's settings do not place a channel's name, its usual address comes from the conda client."""
    if "://" in channel:
        return channel
    try:
        from rattler import Channel
    except ImportError:
        raise InputError(
            f"no address is known for the channel {channel!r}: give its URL, or install the `solve` extra"
        ) from None
    return str(Channel(channel).base_url)


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise InputError(f"{url} is not an http or https address")
    return url
