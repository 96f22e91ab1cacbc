# Sourced by the scripts beside it: installs what pip cannot.

# Installs those of the named Debian packages that are missing.
apt_install() {
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *' installed' ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes the environment $1 from conda-forge's packages $2..., unless it is there.
conda_install() {
  [[ -d $1/conda-meta ]] || micromamba create --yes --quiet --override-channels -c conda-forge -p "$@"
}

step() {
  printf '\n== %s (at %d s)\n' "$1" "$SECONDS"
}
