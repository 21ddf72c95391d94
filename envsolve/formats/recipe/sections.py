"""Which of a page's commands make up a recipe, and which a newcomer on the target would pass over."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from envsolve.formats.recipe.page import Label
from envsolve.formats.recipe.steps import PageStep

ABOUT_INSTALLING = re.compile(
    r"(?i)install|set[ -]?up|requirement|requisite|dependenc|\benv(?:s|ironments?)?\b|get(?:ting)?[ _-]started"
    r"|quick[ -]?start|compil|\bbuild|安装|环境|依赖"
)
_ASIDE = re.compile(
    r"(?i)contribut|troubleshoot|\bfaq|issues?\b|problems?\b|errors?\b|upgrad|updat|uninstall|\bnews\b|change ?log"
    r"|docker|\btests?\b|\blint|\bdocs\b|documentation|\bdev(?:elop\w*)?\b|colab|nightly"
)
_REMEDY = re.compile(
    r"(?i)\b(?:update|upgrade) (?:an |your |the )?(?:existing|previous|old)|\bto (?:upgrade|update|uninstall|rebuild)\b"
    r"|\bif you\W.{0,20}\b(?:see|encounter|meet|get|face|run into|have)\b.{0,80}(?:error|issue|problem|trouble)"
    r"|\bif\b.{0,60}\bfail|\bin case (?:of|you)\b|\bnightly\b"
)
_ABOUT_USING = re.compile(r"(?i)usage|inference|\bdemo|evaluat|\btrain|\brun|\bdata|download")
_OPTIONAL = re.compile(r"(?i)\boptional")
_OTHER_HARDWARE = re.compile(r"(?i)rocm|\b(?:amd|intel|xpu|mps|apple|mac(?: ?os)?|osx|cpus?|npu|ascend|tpus?|jetson)\b")
_NVIDIA = re.compile(r"(?i)nvidia|(?<!no )(?<!without )cuda|linux|(?<!amd )(?<!intel )(?<!no )(?<!out a )\bgpu")
_MEANS = r"(?:ana|mini)?conda|(?:micro)?mamba|pip3?|pypi|uv|poetry|pixi|venv|virtualenv|source|cuda|cu\d+|linux|windows"
_NAMES_MEANS = re.compile(rf"(?i)\b(?:{_MEANS}|gpu|nvidia|option|method|manual\w*)\b")
_OTHER_BUILD = re.compile(r"(?i)rocm|/xpu|cpuonly|[-_+/\[ ]cpu\b|\[tpu\]|-metal\b|-macos\b")


def recipes(steps: Sequence[PageStep]) -> list[list[PageStep]]:
    """The page's recipes, the main one first. Sections about installing join it while they continue it."""
    grouped = [part for _, group in groupby(steps, _section) for part in _by_environment(list(group))]
    sections = [_without_remarks(section) for section in grouped if any(step.installs for step in section)]
    if not sections:
        return []
    first = min(sections, key=_remoteness)
    main, others = list(first), []
    for section in (section for section in sections if section is not first):
        if section[0].command.start > main[0].command.start and _continues(main, section):
            main += section
        else:
            others.append(section)
    return [main, *others]


def _section(step: PageStep) -> tuple[Label, ...]:
    """Its headings down to the outermost that is about installing, or to one below that is about using."""
    headings = step.command.headings
    depth = next((at + 1 for at, label in enumerate(headings) if ABOUT_INSTALLING.search(label.text)), len(headings))
    using = (at for at in range(depth, len(headings)) if _ABOUT_USING.search(headings[at].text.partition("(")[0]))
    return headings[: next((at + 1 for at in using if not ABOUT_INSTALLING.search(headings[at].text)), depth)]


def _by_environment(section: list[PageStep]) -> Iterator[list[PageStep]]:
    """A second environment under a heading of its own topic, such as "Real robot", starts another recipe."""
    part: list[PageStep] = []
    for headings, group in groupby(section, lambda step: step.command.headings):
        steps, title = list(group), headings[-1].text if headings else ""
        is_topic = not (_NAMES_MEANS.search(title) or ABOUT_INSTALLING.search(title) or _OTHER_HARDWARE.search(title))
        if is_topic and any(step.creates for step in steps) and any(step.substantial for step in part):
            yield part
            part = []
        part += steps
    yield part


def _remoteness(section: list[PageStep]) -> tuple[bool, bool]:
    headings = _section(section[0])
    aside = any(_ASIDE.search(label.text) for label in headings[len(headings) > 1 :])
    makes_environment = any(step.creates or step.framework for step in section if not step.command.in_sentence)
    return aside, not (makes_environment or (headings and ABOUT_INSTALLING.search(headings[-1].text)))


def _continues(main: list[PageStep], section: list[PageStep]) -> bool:
    if any(_remoteness(section)):
        return False
    last, own = _section(main[-1]), _section(section[0])
    beside = own[:-1] == last[:-1]
    if beside and last and own and all(names_a_way(label[-1].text) for label in (last, own)):
        return True
    if any(step.creates for step in section):
        return not any(step.creates or step.substantial for step in main)
    states_framework = any(step.framework for step in section) and not any(step.framework for step in main)
    return states_framework or (beside and bool(own) and ABOUT_INSTALLING.search(own[-1].text) is not None)


def names_a_way(label: str) -> bool:
    """Whether a heading or remark says nothing but by which means, or for which system, its commands install."""
    if re.search(r"(?i)\b(?:option|method|alternative|approach)\s*[A-Z\d]\b", label):
        return True
    filler = r"install\w*|set|up|setup|with|using|use|via|from|by|for|on|or|the|a|env\w*|users?|recommended|package|x"
    first_clause = re.split(r"(?<=[a-z\]*)])\s+[-\u2013]\s|:(?!/)", re.sub(r"\(.*?\)", "", label.lower()))[0]
    words = re.findall(r"[a-z][a-z\d]*", first_clause)
    rest = [word for word in words if not re.fullmatch(filler, word)]
    return bool(rest) and all(re.fullmatch(_MEANS, word) for word in rest)


def _without_remarks(section: list[PageStep]) -> list[PageStep]:
    return _without(section, lambda step: step.command.in_sentence)


def for_target(steps: list[PageStep], platform: str) -> list[PageStep]:
    """Leave out what is for other hardware or systems, optional, or a remedy, unless it is all that there is."""
    ours, theirs = ("windows", "linux|ubuntu") if platform.startswith("win") else ("linux|ubuntu|wsl", "windows")

    def labelled(pattern: str | re.Pattern[str], unless: str | re.Pattern[str] = "(?!)") -> Callable[[PageStep], bool]:
        return lambda step: any(re.search(pattern, text) and not re.search(unless, text) for text in _labels(step))

    steps = _without(steps, lambda step: any(_ASIDE.search(own.text) for own in _subheadings(step)))
    steps = _without(steps, labelled(_REMEDY))
    steps = _without(steps, labelled(_OTHER_HARDWARE, _NVIDIA))
    steps = _without(steps, labelled(f"(?i){theirs}", f"(?i){ours}"))
    steps = _without(steps, lambda step: _is_optional(step) and not (step.creates or step.framework))
    served = {step.purpose for step in steps if not _OTHER_BUILD.search(step.command.text.value)} - {""}
    return [step for step in steps if step.purpose not in served or not _OTHER_BUILD.search(step.command.text.value)]


def is_for_other_hardware(step: PageStep) -> bool:
    labelled = any(_OTHER_HARDWARE.search(text) and not _NVIDIA.search(text) for text in _labels(step))
    return labelled or _OTHER_BUILD.search(step.command.text.value) is not None


def _is_optional(step: PageStep) -> bool:
    """An optional virtual environment does not make the packages that go into it optional."""
    said = (*_labels(step), step.command.text.value.partition(" #")[2])
    return any(_OPTIONAL.search(text) and not re.search(r"(?i)\b(?:v?env|environment)\b", text) for text in said)


def _subheadings(step: PageStep) -> tuple[Label, ...]:
    return step.command.headings[max(len(_section(step)) - 1, 0) :]


def _labels(step: PageStep) -> list[str]:
    """Of prose only the last sentence counts, without the addresses in it."""
    remarks = (label.text for label in step.command.labels if label.kind != "heading")
    sentences = (re.split(r"(?<=[a-z)])\.\s+(?=[A-Z])", re.sub(r"\w+://[^\s)]*", "", text))[-1] for text in remarks)
    return [*(label.text for label in _subheadings(step)), *sentences]


def _without(steps: list[PageStep], unwanted: Callable[[PageStep], object]) -> list[PageStep]:
    kept = [step for step in steps if not unwanted(step)]
    loses_all = any(step.substantial for step in steps) and not any(step.substantial for step in kept)
    return steps if loses_all or not any(step.installs for step in kept) else kept
