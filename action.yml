name: squeezy-sim
description: Price coding-agent transcripts, upload the report and keep one pull-request comment up to date.
branding:
  icon: dollar-sign
  color: blue

inputs:
  paths:
    description: Transcripts, folders, stores or globs, one on each line.
    required: true
  base:
    description: A cache mode or config file. Any of base, head and fail-over runs `compare` in place of `replay`.
  head:
    description: The cache mode or config file to judge against base.
  fail-over:
    description: Fail the job if head costs more than base by over this much, such as 5% or $2. It judges the change at the configured assumptions, even where the verdict is `depends`.
  config:
    description: A TOML file of settings.
  layers:
    description: all, none, or names and file.py:name with commas between.
  cache:
    description: The cache modes of a replay, with commas between.
  prices:
    description: The price tables of a replay, with commas between, or the one table of a comparison.
  session:
    description: Bill only this session.
  branch:
    description: Bill only requests made on this git branch.
  since:
    description: Bill only requests from this day or time.
  until:
    description: Bill only requests up to this day or time.
  show-paths:
    description: Set to true to show the names of files, projects and branches.
    default: "false"
  name:
    description: Names the artifact and marks the comment. Give each use in one pull request its own.
    default: squeezy-sim
  comment:
    description: Set to false to leave the pull request without a comment.
    default: "true"
  token:
    description: Writes the comment. It needs write access to pull requests.
    default: ${{ github.token }}

outputs:
  folder:
    description: The folder that holds report.html, result.json and summary.md.
    value: ${{ steps.run.outputs.folder }}
  exit-code:
    description: 0 if done, 1 if over the limit, 2 for bad input or a limit that could not be checked.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    # Python runs with -I throughout, so that no module is imported from the checkout of the pull request.
    - id: install
      name: Install squeezy-sim
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/squeezy-venv.XXXXXX")
        "$PYTHON" -I -m venv "$venv"
        "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        echo "python=$venv/bin/python" >> "$GITHUB_OUTPUT"

    - id: run
      name: Price the transcripts
      shell: bash
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        PATHS: ${{ inputs.paths }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        FAIL_OVER: ${{ inputs.fail-over }}
        CONFIG: ${{ inputs.config }}
        LAYERS: ${{ inputs.layers }}
        CACHE: ${{ inputs.cache }}
        PRICES: ${{ inputs.prices }}
        SESSION: ${{ inputs.session }}
        BRANCH: ${{ inputs.branch }}
        SINCE: ${{ inputs.since }}
        UNTIL: ${{ inputs.until }}
        SHOW_PATHS: ${{ inputs.show-paths }}
      run: |
        # The name of a file wins over reading it as a glob. A glob with no match is kept, for the command to report.
        expand='
        import glob, os
        for line in filter(None, map(str.strip, os.environ["PATHS"].splitlines())):
            line = os.path.expanduser(line)
            found = [] if os.path.lexists(line) else sorted(glob.glob(line, recursive=True, include_hidden=True))
            print(*found or [line], sep="\0", end="\0")
        '
        paths=()
        while IFS= read -r -d '' path; do paths+=("$path"); done < <("$PYTHON" -I -c "$expand")
        if [ ${#paths[@]} -eq 0 ]; then
          echo "::error::The paths input is empty. Name the transcripts, one path or glob on each line."
          exit 2
        fi

        folder=$(mktemp -d "$RUNNER_TEMP/squeezy-report.XXXXXX")
        command=(replay)
        if [ -n "$BASE$HEAD$FAIL_OVER" ]; then command=(compare); fi
        for option in "base=$BASE" "head=$HEAD" "fail-over=$FAIL_OVER" "config=$CONFIG" "layers=$LAYERS" \
          "cache=$CACHE" "prices=$PRICES" "session=$SESSION" "branch=$BRANCH" "since=$SINCE" "until=$UNTIL" \
          "html=$folder/report.html" "json=$folder/result.json" "markdown=$folder/summary.md"; do
          if [ -n "${option#*=}" ]; then command+=("--$option"); fi
        done
        if [ "$SHOW_PATHS" = true ]; then command+=(--show-paths); fi

        # Names from a log are printed, and the runner must not take one for a workflow command.
        resume=$("$PYTHON" -I -c 'import secrets; print(secrets.token_hex(16))')
        echo "::stop-commands::$resume"
        code=0
        "$PYTHON" -I -m sqz_sim "${command[@]}" -- "${paths[@]}" 2>&1 || code=$?
        echo "::$resume::"

        if [ ! -f "$folder/summary.md" ]; then
          echo "squeezy-sim made no report for this run. The job's log says why." > "$folder/summary.md"
        fi
        printf 'folder=%s\nexit-code=%s\n' "$folder" "$code" >> "$GITHUB_OUTPUT"

    - id: upload
      name: Upload the report
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.run.outputs.folder }}
        overwrite: true

    - id: summary
      name: Write the job summary
      shell: bash
      env:
        FOLDER: ${{ steps.run.outputs.folder }}
        REPORT_URL: ${{ steps.upload.outputs.artifact-url }}
      run: |
        if [ -f "$FOLDER/report.html" ]; then
          printf '\n[Download the full report](%s)\n' "$REPORT_URL" >> "$FOLDER/summary.md"
        fi
        cat "$FOLDER/summary.md" >> "$GITHUB_STEP_SUMMARY"

    - id: comment
      name: Comment on the pull request
      shell: bash
      env:
        COMMENT: ${{ inputs.comment }}
        TOKEN: ${{ inputs.token }}
        NAME: ${{ inputs.name }}
        NUMBER: ${{ github.event.pull_request.number }}
        FOLDER: ${{ steps.run.outputs.folder }}
      run: |
        if [ "$COMMENT" != true ] || [ -z "$NUMBER" ]; then exit 0; fi

        api() {
          curl --fail --silent --show-error --max-time 30 --request "$1" "$GITHUB_API_URL/$2" \
            --header @<(printf 'Authorization: Bearer %s\n' "$TOKEN") \
            --header 'Accept: application/vnd.github+json' --header 'Content-Type: application/json' "${@:3}"
        }
        give_up() {
          echo "::warning::No comment was written; the job summary has the report." \
            "The token needs write access to pull requests, which one from a fork does not get."
          exit 0
        }

        marker=$(jq --null-input --raw-output '"<!-- squeezy-sim: \(env.NAME | @uri) -->"')
        # A workflow's own token may not ask who it is.
        author=$(api GET user 2> /dev/null | jq --raw-output .login) || author='github-actions[bot]'
        issues="repos/$GITHUB_REPOSITORY/issues"
        method=POST target="$issues/$NUMBER/comments"
        for ((page = 1; ; page++)); do
          comments=$(api GET "$issues/$NUMBER/comments?per_page=100&page=$page") || give_up
          own=$(jq --arg author "$author" --arg marker "$marker" \
            'first(.[] | select(.user.login == $author and (.body // "" | startswith($marker))) | .id)' \
            <<< "$comments") || give_up
          if [ -n "$own" ]; then
            method=PATCH target="$issues/comments/$own"
            break
          fi
          [ "$(jq length <<< "$comments")" = 100 ] || break
        done
        jq --raw-input --slurp --arg marker "$marker" '{body: "\($marker)\n\(.)"}' "$FOLDER/summary.md" |
          api "$method" "$target" --data-binary @- > /dev/null || give_up

    - id: outcome
      name: Pass or fail
      shell: bash
      env:
        CODE: ${{ steps.run.outputs.exit-code }}
      run: |
        if [ "$CODE" != 0 ]; then echo "::error::squeezy-sim ended with exit code $CODE. The job summary says more."; fi
        exit "$CODE"
