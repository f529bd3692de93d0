// Finds, for each run of a rerun, the run of the original cascade that it stands for.

/** @typedef {{ before?: Run, after?: Run }} RunPair One is missing where the cascades have gone different ways. */

/**
 * Two runs correspond if they have one agent and corresponding inputs, and their outputs then do by position.
 * @param {Run[]} originals Oldest first, like `reruns`.
 * @param {Run[]} reruns
 * @param {Map<string, string>} copies The original of each artifact that the rerun has reused.
 * @returns {RunPair[]} Without the runs that were reused.
 */
export function pairRuns(originals, reruns, copies) {
  const counterparts = new Map(copies);
  /** @param {Run} run */
  const keyOf = ({ agent, inputs }) => JSON.stringify([agent, inputs.map((id) => counterparts.get(id) ?? id).sort()]);
  // Of a run that was retried, the last end counts.
  const latest = (/** @type {Run[]} */ runs) => [...new Map(runs.map((it) => [it.id, it])).values()];
  const reused = new Set(reruns.map((it) => it.reused_from));
  const unpaired = new Map(latest(originals).filter((it) => !reused.has(it.id)).map((it) => [keyOf(it), it]));

  /** @type {RunPair[]} */
  const pairs = latest(reruns).filter((it) => !it.reused_from).map((after) => {
    const before = unpaired.get(keyOf(after));
    unpaired.delete(keyOf(after));
    after.outputs.forEach((id, at) => before?.outputs[at] && counterparts.set(id, before.outputs[at]));
    return { before, after };
  });
  // With other inputs, as after a fan-out of another size, a run has a counterpart only if there is no other choice.
  const left = Map.groupBy(unpaired.values(), (it) => it.agent);
  for (const [agent, alone] of Map.groupBy(pairs.filter((it) => !it.before), (it) => it.after?.agent ?? '')) {
    if (alone.length === 1 && left.get(agent)?.length === 1) alone[0].before = left.get(agent)?.pop();
  }
  return [...pairs, ...[...left.values()].flat().map((before) => ({ before }))];
}
