# What scripts/bench and scripts/test share. They are set up by the environment:
#   MPICXX      the MPI to use, by its compiler wrapper; the default is mpicxx
#   MPIEXEC     its launcher, if that is not beside the wrapper
#   BUILD_DIR   the default is build/<name of the MPI>
#   CMAKE_ARGS  further arguments for CMake
# shellcheck shell=bash disable=SC2034

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
unpacked=$root/build/packages
jobs=$(nproc)
command_needs=(CLI/CLI.hpp=libcli11-dev nlohmann/json.hpp=nlohmann-json3-dev)

say() { printf 'transom: %s\n' "$*" >&2; }
has() { command -v "$1" >/dev/null; }

has_header() {
  has "${CXX:-c++}" && printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "${CXX:-c++}" -I "$unpacked/usr/include" -E -x c++ - >/dev/null 2>&1
}

# Without root, libraries that are only compiled against can still be unpacked into build/.
unpack_packages() {
  local package
  for package; do
    [[ $package =~ ^(libcli11|nlohmann-json3|libgtest)-dev$ ]] || return 1
  done
  say "unpacking into $unpacked: $*"
  mkdir -p "$unpacked"
  (cd "$unpacked" && apt-get -qq download "$@" &&
    for archive in *.deb; do dpkg -x "$archive" . && rm "$archive" || exit; done)
}

install_packages() {
  (($# > 0)) || return 0
  if ! has apt-get; then
    say "could not find what Debian calls: $*. CMake will say if it cannot either"
    return
  fi
  local as_root=()
  if ((EUID != 0)); then
    as_root=(sudo)
    if ! has sudo || ! { sudo -n true 2>/dev/null || { say "sudo is needed to install: $*" && sudo -v; }; }; then
      unpack_packages "$@" && return
      say "packages are missing. Have an administrator run: apt-get install $*"
      exit 1
    fi
  fi
  say "installing with apt-get: $*"
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# Installs a compiler, CMake, an MPI and hwloc, and any HEADER=PACKAGE given.
install_needs() {
  local missing=() need
  has "${CXX:-c++}" || missing+=(g++)
  has cmake || missing+=(cmake)
  has make || missing+=(make)
  local wrapper=${MPICXX:-mpicxx}
  # Debian ships a wrapper with the launcher, but its headers in another package.
  if ! has "$wrapper" || ! "$wrapper" -show >/dev/null 2>&1 || ! mpi_has_headers "$wrapper"; then
    case $(has "$wrapper" && own_name "$wrapper" || echo "$wrapper") in
      mpicxx.mpich | /usr/bin/*.mpich) missing+=(libmpich-dev mpich) ;;
      mpicxx | mpicxx.openmpi | /usr/bin/*.openmpi) missing+=(libopenmpi-dev openmpi-bin) ;;
      *) has "$wrapper" || { say "MPICXX is $wrapper, which was not found" && exit 1; } ;;
    esac
  fi
  for need in hwloc.h=libhwloc-dev "$@"; do
    has_header "${need%=*}" || missing+=("${need#*=}")
  done
  install_packages "${missing[@]}"
}

mpi_has_headers() {
  local flag
  for flag in $("$1" -show); do
    [[ $flag == -I* && -f ${flag#-I}/mpi.h ]] && return
  done
  return 1
}

# Follows Debian's alternatives from a generic name, such as mpicxx, to one MPI's own.
own_name() {
  local path target
  path=$(command -v "$1")
  while target=$(readlink "$path") && [[ $target == /*/mpi* ]]; do path=$target; done
  echo "$path"
}

# Sets mpicxx, the launcher that belongs to it, and build.
choose_mpi() {
  mpicxx=$(own_name "${MPICXX:-mpicxx}")
  local name=${mpicxx##*/} suffix=
  [[ $name != *.* ]] || suffix=.${name#*.}
  mpiexec=${MPIEXEC:-${mpicxx%/*}/mpiexec$suffix}
  if ! has "$mpiexec"; then
    say "there is no launcher $mpiexec. Set MPIEXEC to the one that belongs to $mpicxx"
    exit 1
  fi
  mpiexec=$(command -v "$mpiexec")
  name=${suffix#.}
  build=${BUILD_DIR:-$root/build/${name:-mpi-$(cksum <<<"$mpicxx" | cut -d ' ' -f 1)}}
}

# By its device file: the driver's own, that of WSL, or that of a Jetson.
has_gpu() { [[ -e /dev/nvidiactl || -e /dev/dxg || -e /dev/nvmap ]] || nvidia-smi -L >/dev/null 2>&1; }

# Open MPI looks for such adapters for longer than the rest of a short job takes.
skip_absent_networks() {
  compgen -G '/sys/class/infiniband/*' >/dev/null || compgen -G '/sys/class/cxi/*' >/dev/null ||
    export OMPI_MCA_mtl=${OMPI_MCA_mtl-^ofi,psm,psm2}
}

# A unity build parses the headers far less often, and takes half the time.
configure() {
  local extra
  ! has ninja || local -x CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja} # counts only in a new folder
  read -ra extra <<<"${CMAKE_ARGS:-}"
  say "building with $mpicxx in $build"
  CMAKE_PREFIX_PATH=${CMAKE_PREFIX_PATH:+$CMAKE_PREFIX_PATH:}$unpacked/usr \
    cmake -S "$root" -B "$build" --log-level=NOTICE \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=20 \
    -DMPI_CXX_COMPILER="$mpicxx" -DMPIEXEC_EXECUTABLE="$mpiexec" "$@" "${extra[@]}"
}

# run_tests FOLDER [ARGUMENT...]. The tests that run at once mostly wait, so they outnumber the cores.
run_tests() {
  skip_absent_networks
  ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel $((jobs + 4)) "${@:2}"
}
