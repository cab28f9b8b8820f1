# shellcheck shell=bash
# Sourced by the scripts that run Java: finds a JDK, and runs Maven outside the repository.

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Sets $java: $MILLSTREAM_JAVA, else a JDK 25 in Linux's usual place (it is the faster one), else the default.
find_java() {
  local version
  java=${MILLSTREAM_JAVA:-$(compgen -G '/usr/lib/jvm/*-25-*/bin/java' | head -n 1 || true)}
  java=${java:-${JAVA_HOME:+$JAVA_HOME/bin/}java}
  command -v "$java" >/dev/null ||
    fail "cannot find $java. Install a JDK, version 17 or later (Debian: apt install default-jdk-headless)"
  version=$("$java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p')
  ((${version:-0} >= 17)) || fail "$java is not Java 17 or later. Set MILLSTREAM_JAVA to one that is"
}

# maven_classpath ROOT MODULE GOAL SOURCE...: prints the class path of ROOT/MODULE after the Maven goal, which may
# be empty. Builds in the user's cache folder, once for each version of the sources, which are relative to ROOT.
maven_classpath() (
  root=$1 module=$2 goal=$3
  shift 3
  cd "$root" || exit
  cache=${XDG_CACHE_HOME:-$HOME/.cache}/millstream
  digest=$(find "$@" -type f -exec cksum {} + | LC_ALL=C sort | cksum)
  built=$cache/$module-${digest%% *}

  if [[ ! -f $built/jars ]]; then
    command -v mvn >/dev/null || fail "cannot find mvn, which fetches the jars. Install Maven (Debian: apt install maven)"
    echo "${0##*/}: preparing $module with Maven, in $cache" >&2
    mkdir -p "$cache" && work=$(mktemp -d "$cache/work.XXXXXX") || exit
    trap 'rm -rf "$work"' EXIT
    out=$work/${built##*/}
    mkdir "$out" && tar -cf - "$@" | tar -xf - -C "$out" || exit
    mvn -B -q -f "$out/$module/pom.xml" -Dmaven.repo.local="$cache/maven" -Dmdep.outputFile="$out/jars" \
      dependency:build-classpath ${goal:+"$goal"} >"$work/log" 2>&1 || fail "Maven failed: $(<"$work/log")"
    # The rename fails only if another process has just built the same thing.
    mv "$out" "$cache" 2>/dev/null || [[ -f $built/jars ]] || fail "cannot write $built"
  fi
  echo "$built/$module/target/classes:$(<"$built/jars")"
)
