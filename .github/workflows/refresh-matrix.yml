name: Refresh the matrix

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: refresh-matrix

jobs:
  harvest:
    runs-on: ubuntu-latest
    timeout-minutes: 350
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -e ".[harvest,solve]"

      # The cache lets a run that is cut short go on the next time.
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/envsolve
          key: harvest-${{ matrix.shard }}-${{ hashFiles('data/harvest.toml') }}-${{ github.run_id }}
          restore-keys: harvest-${{ matrix.shard }}-${{ hashFiles('data/harvest.toml') }}-
      - run: envsolve matrix update --into data --channel conda-forge --budget 20000 --shard ${{ matrix.shard }}/${{ strategy.job-total }}
        timeout-minutes: 320
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: ~/.cache/envsolve
          key: harvest-${{ matrix.shard }}-${{ hashFiles('data/harvest.toml') }}-${{ github.run_id }}

      # No two shards write one file, so their patches apply in any order.
      - if: always()
        run: git add data && git diff --cached > shard-${{ matrix.shard }}.patch
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.patch

  propose:
    needs: harvest
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install -e ".[dev]"
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}/patches
          merge-multiple: true
      - run: git apply --allow-empty "$RUNNER_TEMP"/patches/*.patch

      - run: python -m envsolve.harvest.census docs/matrix-data.md
      - id: checks
        run: python -m pytest
        continue-on-error: true

      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BODY: "Harvest: ${{ needs.harvest.result }}. Tests: ${{ steps.checks.outcome }}."
        run: |
          git add data docs/matrix-data.md
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name="github-actions[bot]" \
              -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
              commit -m "Refresh the matrix" -m "$BODY"
          git push --force origin HEAD:refs/heads/refresh-matrix
          if [ -z "$(gh pr list --head refresh-matrix --json number --jq '.[].number')" ]; then
            gh pr create --head refresh-matrix --title "Refresh the matrix" --body "$BODY"
          else
            gh pr edit refresh-matrix --body "$BODY"
          fi

      - name: Fail if the harvest or the tests did
        if: needs.harvest.result != 'success' || steps.checks.outcome != 'success'
        run: exit 1
