//! Runs a job's tasks on their workers, and shuffles between two sets of them. The only user of datafusion-distributed.
//!
//! A job is one plan node, whose rows are opaque messages. So the plan claims no order, holds no function and leaves
//! the planner no choice: the stages are placed by hand, one task to a worker.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{LargeBinaryArray, RecordBatch, UInt32Array};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;
use caslet_values::{Cancel, Error, Result, root_cause};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result as PlanResult, internal_err};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::repartition::{BatchPartitioner, RepartitionExec};
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream,
};
use datafusion::prelude::SessionConfig;
use datafusion_distributed::{
    ChannelResolver, DistributedExec, DistributedExt, DistributedTaskContext, NetworkBoundary,
    NetworkCoalesceExec, NetworkShuffleExec, RouteTasksEvent, RouteTasksEventResponse, Stage,
    Worker, WorkerChannel, WorkerQueryContext, grpc,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::{StreamExt, TryStreamExt};
use url::Url;
use uuid::Uuid;

use crate::net::Links;

/// What runs a task on a worker.
pub trait Performer: Send + Sync + 'static {
    /// An error counts as one of the network.
    fn perform(&self, task: Task<'_>) -> Result<()>;
}

pub struct Task<'a> {
    pub orders: &'a [u8],
    /// Its place among the tasks of its stage.
    pub number: usize,
    /// Set when nobody waits for the task any more.
    pub cancel: Cancel,
    /// What the stage before routed to it.
    pub received: Option<&'a mut dyn Iterator<Item = Result<Bytes>>>,
    /// Takes a route and a message. It waits while the receiver is behind.
    pub send: &'a (dyn Fn(u32, Vec<u8>) -> Result<()> + Sync),
}

/// The same orders for a task on each of some workers.
pub struct Tasks {
    pub orders: Vec<u8>,
    pub addresses: Vec<String>,
}

fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![
        Field::new("route", DataType::UInt32, false),
        Field::new("message", DataType::LargeBinary, false),
    ]))
}

fn by_route() -> Vec<Arc<dyn PhysicalExpr>> {
    vec![Arc::new(Column::new("route", 0))]
}

/// For each of `count` tasks, a route that the shuffle's hash sends to it.
pub fn routes(count: usize) -> Result<Vec<u32>> {
    let candidates = Arc::new(UInt32Array::from_iter_values(0..64 * count as u32));
    let candidates =
        RecordBatch::try_from_iter([("route", candidates as _)]).map_err(Error::internal)?;
    let mut routes = vec![0; count];
    let take_first = |task: usize, own: RecordBatch| {
        routes[task] = own.column(0).as_primitive::<UInt32Type>().value(0);
        Ok(())
    };
    let partitioner = BatchPartitioner::new_hash_partitioner(by_route(), count, Default::default());
    partitioner
        .and_then(|mut partitioner| partitioner.partition(candidates, take_first))
        .map_err(Error::internal)?;
    Ok(routes)
}

fn messages(batch: &RecordBatch) -> Vec<(u32, Bytes)> {
    let (routes, messages) = (
        batch.column(0).as_primitive::<UInt32Type>(),
        batch.column(1).as_binary::<i64>(),
    );
    let message = |message: Option<&[u8]>| Bytes::copy_from_slice(message.unwrap_or_default());
    routes
        .values()
        .iter()
        .copied()
        .zip(messages.iter().map(message))
        .collect()
}

fn broken(cause: DataFusionError) -> Error {
    Error::resource(format!(
        "A connection between nodes failed: {}.",
        root_cause(cause.find_root()).trim_end_matches('.')
    ))
}

/// The messages of the last stage, each with its route. Any error is one of the network.
pub async fn run(
    links: Arc<Links>,
    senders: Option<Tasks>,
    last: Tasks,
) -> Result<Vec<(u32, Bytes)>> {
    let batches = async {
        let query = Uuid::new_v4();
        let shuffle = senders.map(|senders| {
            let count = senders.addresses.len();
            let routed = RepartitionExec::try_new(
                JobExec::plan(senders, None),
                Partitioning::Hash(by_route(), 1),
            )?;
            numbered(
                &NetworkShuffleExec::try_new(Arc::new(routed), count)?,
                query,
                1,
            )
        });
        let count = last.addresses.len();
        let gathered =
            NetworkCoalesceExec::try_new(JobExec::plan(last, shuffle.transpose()?), count, 1)?;
        let plan = DistributedExec::new(Arc::new(CoalescePartitionsExec::new(numbered(
            &gathered, query, 2,
        )?)));
        // A message may be a whole block, so none waits to fill a batch.
        let config = configured(SessionConfig::new(), links)
            .with_distributed_route_tasks_handler(route)
            .with_distributed_metrics_collection(false)?
            .with_distributed_compression(None)?
            .with_distributed_shuffle_batch_size(1)?;
        plan.execute(
            0,
            Arc::new(TaskContext::default().with_session_config(config)),
        )?
        .try_collect::<Vec<_>>()
        .await
    };
    Ok(batches
        .await
        .map_err(broken)?
        .iter()
        .flat_map(messages)
        .collect())
}

/// The planner would do this too, but it also folds a stage of one task into the controller's.
fn numbered(
    boundary: &dyn NetworkBoundary,
    query: Uuid,
    number: usize,
) -> PlanResult<Arc<dyn ExecutionPlan>> {
    let mut stage = boundary.input_stage().clone();
    if let Stage::Local(stage) = &mut stage {
        (stage.query_id, stage.num) = (query, number);
    }
    Ok(boundary.with_input_stage(stage)?)
}

fn route(event: RouteTasksEvent<'_>) -> Option<PlanResult<RouteTasksEventResponse>> {
    let head = event
        .plan
        .downcast_ref::<RepartitionExec>()
        .map_or(event.plan, RepartitionExec::input);
    let url = |address| {
        Url::parse(&format!("https://{address}"))
            .map_err(|cause| DataFusionError::External(cause.into()))
    };
    let urls = head
        .downcast_ref::<JobExec>()?
        .tasks
        .addresses
        .iter()
        .map(url);
    Some(
        urls.collect::<PlanResult<_>>()
            .map(RouteTasksEventResponse::new),
    )
}

fn configured(config: SessionConfig, links: Arc<Links>) -> SessionConfig {
    config
        .with_distributed_user_codec(JobCodec)
        .with_distributed_channel_resolver(Resolver(links))
}

struct Performing(Arc<dyn Performer>);

/// The routes by which a worker takes tasks.
pub fn service(links: Arc<Links>, performer: Arc<dyn Performer>) -> axum::Router {
    let (performing, environment) = (
        Arc::new(Performing(performer)),
        Arc::new(RuntimeEnv::default()),
    );
    let session = move |mut query: WorkerQueryContext| {
        let config = configured(
            query.builder.config().take().unwrap_or_default(),
            links.clone(),
        )
        .with_extension(performing.clone());
        std::future::ready(Ok(SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(environment.clone())
            .build()))
    };
    tonic::service::Routes::new(Worker::from_session_builder(session).into_worker_server())
        .into_axum_router()
}

struct Resolver(Arc<Links>);

#[async_trait::async_trait]
impl ChannelResolver for Resolver {
    async fn get_worker_client_for_url(&self, url: &Url) -> PlanResult<Box<dyn WorkerChannel>> {
        let channel = self
            .0
            .bulk_channel(url.authority())
            .map_err(|cause| DataFusionError::External(cause.into()))?;
        Ok(grpc::create_worker_client(grpc::BoxCloneSyncChannel::new(
            channel,
        )))
    }
}

struct JobExec {
    tasks: Arc<Tasks>,
    input: Option<Arc<dyn ExecutionPlan>>,
    properties: Arc<PlanProperties>,
}

impl JobExec {
    fn plan(
        tasks: impl Into<Arc<Tasks>>,
        input: Option<Arc<dyn ExecutionPlan>>,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self {
            tasks: tasks.into(),
            input,
            properties: Arc::new(properties),
        })
    }
}

impl fmt::Debug for JobExec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl DisplayAs for JobExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}

impl ExecutionPlan for JobExec {
    fn name(&self) -> &str {
        "JobExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.input.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(Self::plan(self.tasks.clone(), children.pop()))
    }

    fn execute(
        &self,
        _: usize,
        context: Arc<TaskContext>,
    ) -> PlanResult<SendableRecordBatchStream> {
        let Some(performing) = context.session_config().get_extension::<Performing>() else {
            return internal_err!("a job was started outside a worker");
        };
        let input = self
            .input
            .as_ref()
            .map(|input| input.execute(0, context.clone()))
            .transpose()?;
        let (tasks, number) = (
            self.tasks.clone(),
            DistributedTaskContext::from_ctx(&context).task_index,
        );
        let mut output = RecordBatchReceiverStreamBuilder::new(schema(), 2);
        let (sender, cancel, runtime) = (
            output.tx(),
            Cancel::default(),
            tokio::runtime::Handle::current(),
        );
        let abandonment = CancelOnDrop(cancel.clone());
        let perform = move || {
            let mut received = input.map(|mut input| {
                std::iter::from_fn(move || runtime.block_on(input.next())).flat_map(|batch| {
                    match batch {
                        Ok(batch) => messages(&batch)
                            .into_iter()
                            .map(|(_, message)| Ok(message))
                            .collect(),
                        Err(cause) => vec![Err(broken(cause))],
                    }
                })
            });
            let send = |route: u32, message: Vec<u8>| {
                let message = LargeBinaryArray::new(
                    OffsetBuffer::from_lengths([message.len()]),
                    Buffer::from_vec(message),
                    None,
                );
                let batch = RecordBatch::try_new(
                    schema(),
                    vec![Arc::new(UInt32Array::from(vec![route])), Arc::new(message)],
                );
                sender
                    .blocking_send(batch.map_err(Into::into))
                    .map_err(|_| Error::cancelled())
            };
            let received = received.as_mut().map(|received| received as _);
            performing.0.perform(Task {
                orders: &tasks.orders,
                number,
                cancel,
                received,
                send: &send,
            })
        };
        output.spawn(async move {
            let _abandonment = abandonment;
            let performed = tokio::task::spawn_blocking(perform)
                .await
                .unwrap_or_else(|cause| Err(Error::internal(cause)));
            performed.map_err(|cause| DataFusionError::External(cause.into()))
        });
        Ok(output.build())
    }
}

#[derive(Debug)]
struct JobCodec;

impl PhysicalExtensionCodec for JobCodec {
    fn try_decode(
        &self,
        orders: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(JobExec::plan(
            Tasks {
                orders: orders.to_vec(),
                addresses: Vec::new(),
            },
            inputs.first().cloned(),
        ))
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> PlanResult<()> {
        let Some(job) = node.downcast_ref::<JobExec>() else {
            return internal_err!("{} is not a job", node.name());
        };
        bytes.extend_from_slice(&job.tasks.orders);
        Ok(())
    }
}
