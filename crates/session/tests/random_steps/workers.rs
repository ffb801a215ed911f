//! A cluster whose workers are threads of this process.

use std::time::Duration;

use caslet_cluster::{ClusterKey, Controller, ControllerOptions, WorkerOptions, run_worker};

pub fn three() -> Controller {
    let key = ClusterKey::random().unwrap();
    let controller = Controller::new(ControllerOptions {
        key: key.clone(),
        patience: Duration::from_secs(60),
    })
    .unwrap();
    let (url, _) = controller.listen_on_loopback().unwrap();
    let start = |_| {
        let (engine, leave) = Default::default();
        let options = WorkerOptions {
            join: url.clone(),
            listen: None,
            advertise: None,
            key: key.clone(),
            engine,
            open_source: caslet_actions::open_source,
            real_place: caslet_actions::real_place,
            leave,
        };
        std::thread::spawn(|| run_worker(options).unwrap())
    };
    let workers = [1, 2, 3].map(start);
    while controller.worker_count() < workers.len() {
        assert!(!workers.iter().any(|worker| worker.is_finished()));
        std::thread::sleep(Duration::from_millis(5));
    }
    controller
}
