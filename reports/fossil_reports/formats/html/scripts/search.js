// The search box. A word that is a stage, an application or a target means exactly that, so that "cs" does not
// find "pbrbasics". Any other word is looked for inside the names.

const COMMON_STAGES = ["vs", "tcs", "tes", "gs", "fs", "cs", "mesh", "task"];

const wordsOf = (text) => text.toLowerCase().split(/[\s/]+/).filter(Boolean);

/** As for --stage, "fs" takes in "fs_simd16", and "miss" takes in "miss#2". */
const stageWords = (stage) => [...wordsOf(stage), ...wordsOf(stage.replace(/(_(simd[\dx]+|vec4))?(#\d+)?$/, ""))];

/** A test of rows for each word. */
function searchTests(target, text) {
  const { app, stage } = target.columns;
  const names = new Set([...COMMON_STAGES, ...app.values.flatMap(wordsOf), ...stage.values.flatMap(stageWords)]);
  return wordsOf(text)
    .filter((word) => word !== target.name.toLowerCase() || names.has(word))
    .map((word) => {
      const holds = (name) => name.toLowerCase().includes(word);
      const has = (split) => (name) => holds(name) && (!names.has(word) || split(name).includes(word));
      const inApp = target.rowTest("app", has(wordsOf));
      const inPipeline = target.rowTest("pipeline", has(wordsOf));
      const inStage = target.rowTest("stage", has(stageWords));
      return (row) => inApp(row) || inPipeline(row) || inStage(row);
    });
}
