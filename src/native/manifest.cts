// A bundler copies into its output what a plain `require` names. So bundled code still knows which package it came from.
export = require('../../package.json') as { name: string; version: string }
