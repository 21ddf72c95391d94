- id: envsolve
  name: envsolve
  description: Check that environments, requirements and Dockerfiles will run on the target GPU.
  language: python
  entry: envsolve audit --changed
  # A project's own `args` replace this, so a hook that names a target also fails when it cannot decide.
  args: [--allow-undecided]
  require_serial: true
  files: |
    (?xi)(^|/)(
        [^/]*requirements[^/]*\.(txt|in) | requirements/[^/]+\.(txt|in)
      | ([^/]*[._-])?environment([._-][^/]*)?\.ya?ml | conda-lock\.ya?ml
      | (envsolve|pyproject|pixi|pylock(\.[^/]+)?)\.toml | (uv|poetry|pdm|pixi)\.lock
      | ([^/]+\.)?(docker|container)file([._-][^/]+)?
    )$
  exclude: \.(dockerignore|md|rst|j2|template|py|sh|json)$
