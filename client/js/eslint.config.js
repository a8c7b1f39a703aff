import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    // A page loads all of this.
    files: ["src/**/*.ts"],
    ignores: ["src/node/**"],
    rules: {
      "no-restricted-imports": ["error", { patterns: ["node:*", "**/node/*"] }],
      "no-restricted-globals": ["error", "process", "Buffer", "window", "document"],
      "no-eval": "error",
      "no-new-func": "error",
    },
  },
  { files: ["**/*.js"], languageOptions: { globals: { ...globals.nodeBuiltin, ...globals.browser } } },
);
