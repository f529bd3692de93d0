// Keeps repeated work from swamping the page or the server.

/**
 * Calls that come while `work` runs or rests become one more run. It rests for at least three times as long as it ran,
 * so slow work takes a quarter of the time at most.
 * @param {() => unknown} work
 * @param {number} restMs
 * @returns {() => Promise<void>}
 */
export function paced(work, restMs) {
  let [isBusy, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    while (isWanted) {
      // Lets the caller finish the rest of its changes first.
      await Promise.resolve();
      isWanted = false;
      const start = performance.now();
      await (async () => work())().catch(reportError);
      const rest = Math.max(restMs, Math.min(3 * (performance.now() - start), 10_000));
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
    isBusy = false;
  };
}
