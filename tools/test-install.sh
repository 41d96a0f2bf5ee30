#!/usr/bin/env bash
# Installs the last commit with each given Python, as a wheel and from a Git URL, and uses it outside the checkout.
set -euo pipefail
url="git+file://$(git -C "$(dirname "$0")" rev-parse --show-toplevel)"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for python in "$@"; do
  for form in wheel url; do
    folder=$(mktemp -d "$scratch/XXXX")
    "$python" -m venv "$folder/env"
    (
      cd "$folder"
      PATH="$folder/env/bin:$PATH"
      if [ "$form" = wheel ]; then
        pip wheel --quiet --no-deps "$url"
        pip install --quiet ./situated-*.whl
      else
        pip install --quiet "$url"
      fi
      situated demo >/dev/null
      remedy=$(situated scan quadruped 2>&1 | grep -o "pip install '[^(]*" | head -1 || true)
      while [ -n "$remedy" ]; do # each missing extra gives its own command
        eval "$remedy --quiet"
        remedy=$(situated check quadruped 2>&1 | grep -o "pip install '[^(]*" | head -1 || true)
      done
      situated scan quadruped --only payload -o scan | grep "^payload .* kg"
      situated init mine >/dev/null
      situated run mine/study.toml --set seeds=5 -o out >/dev/null
      situated verify out --rerun 0.5 >/dev/null
      grep -q "What this does not establish" out/report.html
      COMP_WORDS="situated ma" COMP_CWORD=1 _SITUATED_COMPLETE=complete_bash situated | grep -qx margin
      echo "$(situated --version) works as a $form on $(python --version)"
    )
  done
done
