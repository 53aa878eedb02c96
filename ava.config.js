// The tests in `__test__/stack` need an analyst's packages, so they run only under `.ci/stack`, which installs those.
const stackTests = '__test__/stack/**'

export default {
  files: ['__test__/**/*.test.js', ...(process.env.ARF_TEST_STACK ? [] : [`!${stackTests}`])],
  workerThreads: false,
  concurrency: 2,
  timeout: '90s',
}
