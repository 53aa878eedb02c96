import { root } from './scratch.js'

export const codex = `${root}node_modules/.bin/codex`

/** A config with which Codex talks only to the mock model. */
export const settingsFor = (model) => `# Mine.
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false }

[model_providers.mock]
name = "mock"
base_url = "${model.url}"
wire_api = "responses"
`
