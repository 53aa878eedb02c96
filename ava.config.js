// These tests need programs that `npm test` doesn't install, so they run only under `.ci/stack` and `.ci/peers`, which do.
const folders = { stack: process.env.ARF_TEST_STACK, peers: process.env.ARF_TEST_PEERS }

export default {
  files: [
    '__test__/**/*.test.js',
    ...Object.entries(folders).flatMap(([folder, isInstalled]) => (isInstalled ? [] : `!__test__/${folder}/**`)),
  ],
  workerThreads: false,
  concurrency: 2,
  timeout: `${90 * Number(process.env.ARF_TEST_SLOWDOWN ?? 1)}s`,
}
