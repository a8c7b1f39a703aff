// For the scripts of the daemon's and the hub's pages.
module.exports = [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { sourceType: "script", globals: require("globals").browser },
    // Browsers keep adding globals, such as "when".
    rules: { "no-redeclare": ["error", { builtinGlobals: false }] },
  },
];
