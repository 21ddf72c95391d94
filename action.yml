name: envsolve
description: Check that environments, requirements and Dockerfiles will run on the target GPU.
branding:
  icon: cpu
  color: green

inputs:
  paths:
    description: Files or directories, one a line.
    default: .
  gpu:
    description: GPUs, one a line, such as `h100` or `a100@535`. Without any, the project's envsolve settings name them.
  driver:
    description: The NVIDIA driver, such as `535`.
  platform:
    description: Platforms, one a line, of linux-64, linux-aarch64, win-64 and wsl2.
  glibc:
    description: The target's glibc, such as `2.17`.
  python-version:
    description: The Python to judge for, whatever the spec states.
  machine:
    description: Machine files, one a line.
  ignore:
    description: Finding codes to leave out, one a line.
  baseline:
    description: A saved JSON report. Only what it does not hold fails the step.
  fail-on:
    description: The severity that fails the step, `error` or `warning`.
  allow-undecided:
    description: Whether an undecided verdict passes.
    default: "false"
  sarif:
    description: Also write a SARIF report to this file.
  interpreter:
    description: The Python, 3.10 or newer, that runs envsolve.
    default: python3

runs:
  using: composite
  steps:
    - name: Install envsolve
      shell: bash
      env:
        INPUT_INTERPRETER: ${{ inputs.interpreter }}
      run: |
        "$INPUT_INTERPRETER" -I -m venv "$RUNNER_TEMP/envsolve"
        "$RUNNER_TEMP/envsolve/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    # Inputs reach the script only as variables, so that no value is ever read as shell code.
    - name: Audit
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_DRIVER: ${{ inputs.driver }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_GLIBC: ${{ inputs.glibc }}
        INPUT_PYTHON_VERSION: ${{ inputs.python-version }}
        INPUT_MACHINE: ${{ inputs.machine }}
        INPUT_IGNORE: ${{ inputs.ignore }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_ALLOW_UNDECIDED: ${{ inputs.allow-undecided }}
        INPUT_SARIF: ${{ inputs.sarif }}
      run: |
        audit=("$RUNNER_TEMP/envsolve/bin/envsolve" audit)
        add() {  # Each line of $2 becomes an argument, with $1 before it.
          while read -r line; do
            if [[ -z $1 && $line == -* ]]; then line=./$line; fi
            if [[ -n $line ]]; then audit+=("$1$line"); fi
          done <<< "$2"
        }
        add "" "$INPUT_PATHS"
        add --gpu= "$INPUT_GPU"
        add --driver= "$INPUT_DRIVER"
        add --platform= "$INPUT_PLATFORM"
        add --glibc= "$INPUT_GLIBC"
        add --python-version= "$INPUT_PYTHON_VERSION"
        add --machine= "$INPUT_MACHINE"
        add --ignore= "$INPUT_IGNORE"
        add --baseline= "$INPUT_BASELINE"
        add --fail-on= "$INPUT_FAIL_ON"
        if [[ $INPUT_ALLOW_UNDECIDED == true ]]; then audit+=(--allow-undecided); fi

        "${audit[@]}" --format markdown >> "$GITHUB_STEP_SUMMARY" 2> /dev/null || true
        if [[ -n $INPUT_SARIF ]]; then "${audit[@]}" --format sarif > "$INPUT_SARIF" 2> /dev/null || true; fi
        "${audit[@]}" --format github
