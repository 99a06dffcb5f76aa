interface VoilaApp {
  widgetManagerPromise: { promise: Promise<{ restoredStatus: boolean; restored: { connect(slot: () => void): void } }> };
}

/**
 * Holds back the outputs of our own Voilà pages until the widgets' state has come from the kernel.
 * An output drawn sooner polls for its model for two seconds, and on a busy machine can give up for good.
 */
export const awaitWidgets = {
  id: "visfa-gpu:await-widgets",
  autoStart: true,
  async activate(app: VoilaApp): Promise<void> {
    if (!document.querySelector('meta[name="generator"][content="visfa-gpu"]')) return;
    const manager = await app.widgetManagerPromise.promise;
    if (!manager.restoredStatus) await new Promise<void>((resolve) => manager.restored.connect(resolve));
  },
};
