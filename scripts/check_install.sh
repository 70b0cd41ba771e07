#!/usr/bin/env bash
# Installs the committed project in one of the ways that users do, in a temporary directory, and uses it there.
set -euo pipefail
project_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
case "${1:-}" in
  wheel | git | conda | colab) ;;
  *) echo "Usage: $0 wheel|git|conda|colab" >&2 && exit 2 ;;
esac
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
git clone --quiet "$project_directory" project
python="$work_directory/env/bin/python"
[ "$1" = conda ] || "${PYTHON:-python3}" -m venv env

case "$1" in
  wheel)
    "$python" -m pip wheel --quiet --no-deps ./project
    "$python" -m pip install --quiet -c project/constraints.txt ./clcl*.whl
    ;;
  git) "$python" -m pip install --quiet -c project/constraints.txt "git+file://$work_directory/project" ;;
  conda)
    (cd project && "${CONDA:-conda}" env create --yes --quiet --prefix "$work_directory/env" --file environment.yml)
    PYTHON="$python" project/run_all.sh 02 --profile tiny
    ;;
  colab) # set PYTHON to a Python 3.13
    "$python" -m pip install --quiet -c project/scripts/colab-versions.txt './project[dev]'
    PYTHON="$python" project/run_all.sh test
    PYTHON="$python" project/run_all.sh --profile tiny
    ;;
esac

"$python" - <<'PYTHON'
import clcl_utils as cu

train, dev, _ = cu.parts(cu.load_usages("starter_metaphors"))
model = cu.UsageClassifier("sentence-transformers/all-MiniLM-L6-v2", epochs=1).fit(train, dev)
print(model.predict("Rent [swallows] my pay.")[["text", "prediction"]])
print(cu.summarise(cu.recorded("usage")).head(), len(cu.load_senses("starter")), cu.__file__)
PYTHON
echo "The $1 install works."
