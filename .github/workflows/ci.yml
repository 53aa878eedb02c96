name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

# The repository's variable PACKAGE_NAME is the name to publish under, such as @you/arf. Until it is set, nothing is published.
env:
  ARF_PACKAGE_NAME: ${{ vars.PACKAGE_NAME }}

jobs:
  check:
    runs-on: ubuntu-24.04
    env:
      ARF_PACKAGE_NAME: ''
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v3
      # Some checks make user namespaces, and one acts as another user.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run

  # Binaries need a glibc at least as new as the one that they were built on, so these are built on 2.28, as Node is.
  pack-linux:
    strategy:
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    container: rockylinux/rockylinux:8
    steps:
      - run: |
          dnf install --assumeyes epel-release git make python3.11 gcc-toolset-12-gcc-c++
          dnf install --assumeyes --enablerepo powertools R-core-devel
          curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          printf '%s\n' "$HOME/.cargo/bin" /opt/rh/gcc-toolset-12/root/usr/bin >>"$GITHUB_PATH"
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - run: rustup toolchain install && npm run pack
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}
          path: release/*.tgz

  # Built against the oldest R, a worker runs on every later one.
  pack:
    strategy:
      matrix:
        include:
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - uses: r-lib/actions/setup-r@v2
        with:
          r-version: '4.2'
      - run: rustup toolchain install
      - run: npm run pack
      - name: The binaries need no Visual C++ redistributable
        if: runner.os == 'Windows'
        shell: bash
        run: test -z "$(grep --files-with-matches --ignore-case vcruntime140.dll npm/win32-x64-msvc/arf*)"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}
          path: release/*.tgz

  test:
    needs: [pack-linux, pack]
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-node@v6
        with:
          node-version: lts/*
      - uses: r-lib/actions/setup-r@v2
        with:
          use-public-rspm: true
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: release
      - run: node scripts/check-package.js release
      - run: rustup toolchain install
      - if: runner.os == 'Windows'
        run: npm run build && cargo test --package arf-process --package arf-syntax --package arf-transport && npm run test:portable
      # The job `check` runs the other tests. They need Linux's forks, or Debian's packages to try arf against.
      - if: runner.os != 'Windows'
        run: npm run build && cargo test --workspace && npm run test:portable

  publish:
    if: startsWith(github.ref, 'refs/tags/v') && vars.PACKAGE_NAME != ''
    needs: [check, test]
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: lts/*
          registry-url: https://registry.npmjs.org
      - uses: actions/download-artifact@v7
      # The main package goes last, so that it never names a platform package that isn't there.
      - run: |
          stem=$(tr / - <<<"${ARF_PACKAGE_NAME#@}") version=${GITHUB_REF_NAME#v}
          for tarball in ./*/"$stem"-*-*-"$version".tgz "./linux-x64-gnu/$stem-$version.tgz"; do
            npm publish "$tarball" --provenance --access public
          done
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
