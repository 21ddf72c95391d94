"""Markdown and reStructuredText, as people write install instructions."""

import time

import pytest

from envsolve.commands.context import RunContext
from envsolve.model.errors import InputError

ENVIRONMENT = "dependencies:\n  - pytorch=1.12\n"
SETUP = "from setuptools import setup\nsetup(name='demo', install_requires=['tqdm'])\n"


def block(*lines):
    return "\n".join(["```bash", *lines, "```", ""])


@pytest.mark.parametrize(
    "text",
    [
        block("$ pip install torch==2.1.0", "Successfully installed torch"),
        block("(base) me@host:~$ pip install \\  ", "  # the stack", "  torch==2.1.0  # tested"),
        block("pip install torch==2.1.0 (only with a GPU)"),
        block("pip\N{NO-BREAK SPACE}install torch==2.1.0"),
        "Run:\n\n    pip install torch==2.1.0\n",
        "Run:\npip install torch==2.1.0\nand wait.\n",
        "$ pip install \\\n  torch==2.1.0  # for the GPU\n",
        "<pre>\npip install torch==2.1.0\n</pre>\n",
        '<pre lang="sh"><code>pip install torch==2.1.0</code></pre>\n',
        "pip install jax is not needed.\npip will install jax too.\n" + block("pip install torch==2.1.0"),
        block("py -3.10 -m pip install torch==2.1.0"),
        block("py -m pip install torch==2.1.0"),
        "1. First\n   > ```\n   > pip install torch==2.1.0\n   > ```\n",
        "- Run `pip install torch==2.1.0` first.\n",
        "Install it with <code>pip install torch==2.1.0</code>.\n",
        "<details>\n<summary>Linux</summary>\n" + block("pip install torch==2.1.0") + "</details>\n",
        "<!--\n" + block("pip install jax") + "-->\n" + block("pip install torch==2.1.0"),
        "```python\nimport os\nprint('pip install jax')\n```\n" + block("pip install torch==2.1.0"),
        "Do not run `pip install jax` here.\n" + block("pip install torch==2.1.0"),
    ],
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_a_command_is_found_where_it_is_written(recipe, text, newline, encoding):
    spec = recipe(f"# Démo\n\n## Install\n\n{text}".replace("\n", newline).encode(encoding))
    ((pin,),) = (step.pins for variant in spec.variants for step in variant.steps)
    assert spec.documents["README.md"].text[pin.span.start : pin.span.end] == str(pin) == "torch==2.1.0"


def test_restructured_text(routes):
    text = """
        Setup
        =====

        * First::

            pip install torch==2.1.0

        .. code-block:: console
           :caption: The rest

           $ pip install tqdm

        Contributing
        ============

        Run ``pip install jax``.
    """
    assert routes({"README.rst": text}) == ["torch==2.1.0; tqdm"]


CU118, CU121 = "pip install torch==2.1.0+cu118", "pip install torch==2.1.0+cu121"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (block(CU118, CU121, "pip install a"), ["torch==2.1.0+cu118; a", "torch==2.1.0+cu121; a"]),
        (
            block("conda create -n <name> python=3.9", CU118, "pip install a") + "For CUDA 12:\n" + block(CU121),
            ["python=3.9; torch==2.1.0+cu118; a", "python=3.9; a; torch==2.1.0+cu121"],
        ),
        (
            block(CU118, CU121, "pip install xformers==1+cu118", "pip install xformers==1+cu121")
            + "\n### Checks\nThat is all.\n",
            [
                "torch==2.1.0+cu118; xformers==1+cu118",
                "torch==2.1.0+cu121; xformers==1+cu121",
            ],
        ),
        (
            "### With pip\n" + block("pip install -r r.txt") + "### Conda (recommended)\n" + block("conda env create"),
            ["pytorch=1.12", "torch==2.2.0"],
        ),
        (
            block("conda env create") + "Or, if you prefer pip:\n" + block("pip install -r r.txt"),
            ["pytorch=1.12", "torch==2.2.0"],
        ),
        (
            "### 1. Create an environment with conda\n"
            + block("conda create -n a python=3.9")
            + "### 2. Install packages with pip\n"
            + block("pip install -r r.txt"),
            ["python=3.9; torch==2.2.0"],
        ),
        (block(CU118, "pip uninstall -y torch", CU121), ["torch==2.1.0+cu118; torch; torch==2.1.0+cu121"]),
        (block(CU118, "pip install demo") + "Or from source:\n" + block("pip install -e ."), None),
    ],
)
def test_alternatives(routes, text, expected):
    files = {"r.txt": "torch==2.2.0\n", "environment.yml": ENVIRONMENT, "setup.py": SETUP}
    assert routes({"README.md": f"## Install\n{text}", **files}) == (expected or ["torch==2.1.0+cu118; demo tqdm"])


@pytest.mark.parametrize(
    "aside",
    [
        "### AMD GPUs\n" + block("pip install torch"),
        "On a Mac:\n" + block("pip install torch"),
        block("pip install torch --index-url https://wheels.example/whl/cpu"),
        block("# Windows", "pip install torch"),
        block("# (optional) faster attention", "pip install flash-attn"),
        "If you see an import error, try:\n" + block("pip install -U torch"),
        "### Troubleshooting\n" + block("pip install torch"),
        "### Real robot\n" + block("conda create -n robot python=3.8", "pip install torch"),
        "## Serving\n" + block("pip install vllm"),
        "## Experts\n### Install the plug-in\n" + block("pip install jax"),
    ],
)
def test_what_a_newcomer_passes_over(routes, aside):
    assert routes(f"# Demo\n## Install\n{block(CU118)}{aside}") == ["torch==2.1.0+cu118"]


def test_the_only_recipe_counts_whatever_it_is_labelled(routes):
    assert routes(f"## Setup (Windows)\n{block(CU118)}") == ["torch==2.1.0+cu118"]


def test_the_targets_system_chooses(routes):
    text = f"## Install\n### Linux\n{block(CU118)}### Windows\n{block(CU121)}"
    assert routes(text, platform="win-64") == ["torch==2.1.0+cu121"]


def test_sections_that_continue_the_recipe(routes):
    text = f"## Getting started\n{block('pip install a')}## Training\n### Requirements\n{block(CU118)}"
    assert routes(text) == ["a; torch==2.1.0+cu118"]


def test_a_line_chooses_a_recipe_or_an_alternative(routes):
    text = f"## Install\n{block(CU118, CU121)}## Evaluation\n{block('conda create -n e jax')}"
    assert routes(text, "README.md:4") == ["torch==2.1.0+cu121"]
    assert routes(text, "README.md:8") == ["jax"]
    with pytest.raises(InputError, match=r"README.md:99: no install command"):
        routes(text, "README.md:99")
    with pytest.raises(InputError, match=r"there is no file absent\.md"):
        routes(text, "absent.md")


def test_a_clone_of_the_project_is_the_tree_and_another_is_not(recipe):
    own = block("git clone https://git.example/a/other-name.git", "cd other-name", "pip install -r r.txt")
    other = block("git clone https://git.example/b/tool && cd tool", "git checkout v1", "pip install .")
    spec = recipe({"README.md": own + other + block("pip install -e ."), "r.txt": "torch\n", "setup.py": SETUP})
    pins = [step.pins[0] for step in spec.variants[0].steps]
    assert [pin.url or pin.name for pin in pins] == ["torch", "git+https://git.example/b/tool@v1", "."]


def test_prose_that_names_a_file_or_links_a_page(routes):
    files = {"requirements.txt": "tqdm\n", "guide/INSTALL.md": block(CU118)}
    readme = "## Install\nFollow [this](guide/INSTALL.md), then install what requirements.txt lists.\n"
    assert routes({"README.md": readme, **files}) == ["torch==2.1.0+cu118; tqdm"]


def test_an_unquoted_range_is_read_as_meant(recipe):
    spec = recipe(block("pip install torch>=1.7 numpy<2"))
    assert ([str(pin) for pin in spec.variants[0].steps[0].pins], spec.gaps) == (["torch>=1.7", "numpy<2"], ())


def test_prose_gives_hints(recipe):
    spec = recipe("Tested with **PyTorch 1.7.1** and Python>=3.8.\n" + block("pip install torch"))
    assert {name: hint.value for name, hint in spec.variants[0].hints.items()} == {"torch": "1.7.1", "python": "3.8"}


@pytest.mark.parametrize(
    "text",
    [
        "`" * 200_000,
        "<!--" * 50_000,
        "> " * 100_000,
        "a/" * 100_000,
        block(*[CU118] * 5000),
        "**" * 100_000,
        "x" * 2**21,
    ],
    ids=["ticks", "comments", "quotes", "slashes", "commands", "stars", "too large"],
)
def test_a_monstrous_page_is_read_or_refused_quickly(recipe, text):
    start = time.process_time()
    try:
        assert recipe(f"## Install\n{block(CU121)}\n{text}\n").variants
    except InputError as error:
        assert "limit" in error.cause
    assert time.process_time() - start < 3


CONTINUED = "pip install torch==1.12.1 \\\n  torchvision==0.13.1 \\\n  triton==2.0.0\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("run.sh", CONTINUED),
        ("run.sh", "cat > needs.txt <<END\ntriton==2.0.0\nEND\npip install torch==1.12.1\n"),
        ("USAGE.md", block(CONTINUED)),
        ("Makefile", f"install:\n\t{CONTINUED}"),
        ("app.def", f"Bootstrap: docker\nFrom: python:3.8\n%post\n{CONTINUED}"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_lines_of_a_command_are_not_taken_for_a_listing(tree, name, text, newline):
    tree({name: text.replace("\n", newline).encode()})
    spec = RunContext({"gpu": "h100"}).read(name)
    assert (spec.format, str(spec.variants[0].steps[0].pins[0])) == ("recipe", "torch==1.12.1")
    assert bool(spec.variants[0].image) == name.endswith(".def")
