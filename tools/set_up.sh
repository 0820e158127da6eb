#!/usr/bin/env bash
# set_up.sh FILE PREFIX WHAT: makes PREFIX the conda environment that FILE describes, unless it already is.
set -euo pipefail
file=$1 prefix=$2 what=$3
cmp -s "$file" "$prefix/environment.yml" && exit
tool=$(command -v micromamba || command -v mamba || command -v conda) || {
  echo "Graft installs its toolchain with micromamba, mamba or conda, and found none of them." >&2
  echo "Get micromamba: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
  exit 1
}
action=create
[[ -d $prefix/conda-meta ]] && action=update
echo "Installing $what into $prefix" >&2
CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
  "$tool" env "$action" --quiet --prefix "$prefix" --file "$file" >&2
cp "$file" "$prefix/environment.yml"
