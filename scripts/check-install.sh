#!/usr/bin/env bash
# Installs the package as users do, from a tarball and from git, each into an empty folder, and uses it there.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export ONCALL_HOME=$scratch/state XDG_CACHE_HOME=$scratch/cache
unset ONCALL_MODEL

check() (
  echo "-- npm install $2"
  mkdir "$scratch/$1" && cd "$scratch/$1"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --no-audit --no-fund --loglevel=error "$2"
  for optional in langchain @langchain/langgraph pg pg-boss @slack/bolt @larksuiteoapi/node-sdk; do
    [[ ! -e node_modules/$optional ]] || { echo "$optional is optional, and was installed." >&2 && exit 1; }
  done

  npx --no-install oncall demo >report.txt
  grep -q "Suspects" report.txt || { cat report.txt && echo "The demo named no suspect." >&2 && exit 1; }

  [[ -d $XDG_CACHE_HOME/oncall ]] || { echo "The demo left no compiled code." >&2 && exit 1; }
  # The service needs the packages that stay outside the bundle.
  exec 3< <(exec node_modules/.bin/oncall serve --port 0)
  read -r -u 3 said || true
  kill $!
  [[ $said == "Listening on "* ]] || { echo "The service did not start." >&2 && exit 1; }

  npx --no-install oncall init >/dev/null
  page=$(grep -om 1 '[^ ]*docs/[^ ]*\.md' oncall.yaml)
  [[ -f $page ]] || { echo "The generated config points to $page, which is not there." >&2 && exit 1; }

  cp "$project/tests/install/consumer.ts" .
  "$project/node_modules/.bin/tsc" consumer.ts --strict --module nodenext --target es2023 --skipLibCheck \
    --typeRoots "$project/node_modules/@types" --types node
  node consumer.js

  # As in Jest, where CommonJS cannot require an ES module. The bundle of the command is no part of the library.
  node --no-experimental-require-module -e '
    const dist = path.resolve("node_modules/oncall-harness/dist");
    for (const file of fs.readdirSync(dist, { recursive: true })) {
      try {
        if (file.endsWith(".cjs") && !file.startsWith("command/")) require(path.join(dist, file));
      } catch (error) {
        const missing = /^Cannot find module .(@?[^\/]+(\/[\w-]+)?)/.exec(error.message)?.[1];
        if (!(missing in require("oncall-harness/package.json").peerDependenciesMeta)) throw error;
      }
    }'
)

tarball=$scratch/$(cd "$project" && npm pack --silent --pack-destination "$scratch" | tail -n 1)
"$project/node_modules/.bin/publint" --strict "$tarball"
"$project/node_modules/.bin/attw" --no-definitely-typed "$tarball"
check from-tarball "$tarball"

# A repository of the files as they are now, committed or not.
snapshot() { git --git-dir "$scratch/repository.git" -c user.name=check -c user.email=check@example.com "$@"; }
snapshot init --quiet --bare
snapshot -C "$project" --work-tree . add --all
snapshot -C "$project" --work-tree . commit --quiet --message snapshot
check from-git "git+file://$scratch/repository.git"
