use tracing_subscriber::prelude::*;

fn main() {
    tracing_subscriber::registry().with(trace_tracing::layer()).init();
    for batch in 0..3 {
        let _range = tracing::info_span!("load", batch, file = "a.csv").entered();
        tracing::info!(counter.queued = 10 * batch);
    }
    tracing::info!("done");
}
