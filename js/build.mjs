// Bundles each widget, src/NAME/index.ts and index.css, into the Python package, and "lab" into labextension/.
// Usage: node build.mjs [--check] [NAME ...]. With --check it writes nothing and fails on a stale bundle.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const here = fileURLToPath(new URL(".", import.meta.url));
const check = process.argv.includes("--check");
const asked = process.argv.slice(2).filter((word) => word !== "--check");
const all = readdirSync(join(here, "src")).filter((name) => name !== "shared");

const widget = (name) => ({
  entryPoints: ["ts", "css"].map((kind) => ({ in: `src/${name}/index.${kind}`, out: name })),
  outdir: "../visfa_gpu/widgets/static",
  banner: { js: "/*! Built from js/src. Includes d3, Copyright Mike Bostock, ISC licence. */" },
  format: "esm",
});
const extension = {
  entryPoints: ["src/lab/container.ts"],
  outfile: "labextension/static/remoteEntry.js",
  banner: { js: "/*! Built from js/src/lab. */" },
  format: "iife",
};

for (const name of asked.length ? asked : all) {
  const { outputFiles } = await build({
    ...(name === "lab" ? extension : widget(name)),
    absWorkingDir: here,
    bundle: true,
    minify: true,
    target: "es2022",
    write: false,
  });
  for (const { path, text } of outputFiles) {
    if (!check) writeFileSync(path, text);
    else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
      console.error(`${relative(here, path)} is stale: run "npm run build" and commit the result.`);
      process.exitCode = 1;
    }
  }
}
