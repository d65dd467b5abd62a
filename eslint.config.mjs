// The rules for scripts/lint-js.
import { createRequire } from "node:module";
import { realpathSync } from "node:fs";
import { argv } from "node:process";

// npx installs the rules beside ESLint, and not beside this file.
const { configs } = createRequire(realpathSync(argv[1]))("@eslint/js");

export default [
  configs.recommended,
  // The type check knows the browser's globals, and finds any undefined name.
  { rules: { "no-undef": "off", eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
];
