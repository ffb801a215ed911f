//! Our own DataFusion plan node, which reads, maps or folds batches, and our expressions as DataFusion's.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use caslet_values::Result;
use datafusion::common::Result as EngineResult;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr, PhysicalSortExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    SendableRecordBatchStream,
};
use futures::{StreamExt, stream};

use super::runtime::to_engine;
use crate::eval::{Environment, Rows};
use crate::plan::Expr;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;
/// Takes a batch, its partition, and the number of the partition's rows before it.
pub type Mapping = dyn Fn(&RecordBatch, usize, usize) -> Result<RecordBatch> + Send + Sync;

/// Takes a partition's batches, and gives others when it has them ready.
pub trait Fold: Send {
    fn push(&mut self, batch: &RecordBatch) -> Result<Vec<RecordBatch>>;

    fn finish(&mut self) -> Result<Vec<RecordBatch>>;
}

#[derive(Clone)]
pub enum Work {
    /// Gives the batches of a partition.
    Read(Arc<dyn Fn(usize) -> Batches + Send + Sync>),
    Map(Arc<dyn ExecutionPlan>, Arc<Mapping>),
    Fold(
        Arc<dyn ExecutionPlan>,
        Arc<dyn Fn() -> Box<dyn Fold> + Send + Sync>,
    ),
}

pub struct Stage {
    work: Work,
    properties: Arc<PlanProperties>,
}

impl Stage {
    /// `rising` is a column whose values rise within each partition.
    pub fn plan(
        work: Work,
        schema: SchemaRef,
        partitions: usize,
        rising: Option<Arc<dyn PhysicalExpr>>,
    ) -> Arc<dyn ExecutionPlan> {
        let order = EquivalenceProperties::new_with_orderings(
            schema,
            rising.map(|column| [PhysicalSortExpr::new_default(column)]),
        );
        let properties = PlanProperties::new(
            order,
            Partitioning::UnknownPartitioning(partitions),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self {
            work,
            properties: Arc::new(properties),
        })
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl DisplayAs for Stage {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl ExecutionPlan for Stage {
    fn name(&self) -> &str {
        "Stage"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        match &self.work {
            Work::Read(_) => Vec::new(),
            Work::Map(input, _) | Work::Fold(input, _) => vec![input],
        }
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> EngineResult<TreeNodeRecursion>,
    ) -> EngineResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        let mut work = self.work.clone();
        if let (Work::Map(input, _) | Work::Fold(input, _), Some(child)) =
            (&mut work, children.pop())
        {
            *input = child;
        }
        Ok(Arc::new(Self {
            work,
            properties: self.properties.clone(),
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> EngineResult<SendableRecordBatchStream> {
        let batches = match &self.work {
            Work::Read(read) => {
                stream::iter(read(partition).map(|batch| batch.map_err(to_engine))).boxed()
            }
            Work::Map(input, mapping) => {
                let (mapping, mut before) = (mapping.clone(), 0);
                let mapped =
                    input.execute(partition, context)?.filter_map(move |batch| {
                        let mapped = match batch {
                            Ok(batch) if batch.num_rows() == 0 => None,
                            Ok(batch) => {
                                before += batch.num_rows();
                                Some(
                                    mapping(&batch, partition, before - batch.num_rows())
                                        .map_err(to_engine),
                                )
                            }
                            failure => Some(failure),
                        };
                        std::future::ready(mapped.filter(|batch| {
                            !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)
                        }))
                    });
                mapped.boxed()
            }
            Work::Fold(input, start) => {
                let (mut fold, batches) = (start(), input.execute(partition, context)?);
                let folded = move |batch: Option<EngineResult<RecordBatch>>| {
                    let ready: EngineResult<Vec<RecordBatch>> = match batch {
                        Some(batch) => batch.and_then(|batch| fold.push(&batch).map_err(to_engine)),
                        None => fold.finish().map_err(to_engine),
                    };
                    let ready: Vec<EngineResult<RecordBatch>> = match ready {
                        Ok(batches) => batches.into_iter().map(Ok).collect(),
                        Err(error) => vec![Err(error)],
                    };
                    stream::iter(ready)
                };
                let ended = batches.map(Some).chain(stream::iter([None]));
                ended.flat_map(folded).boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

/// The part of a join's condition that is no key.
pub struct Residual {
    pub condition: Expr,
    pub environment: Arc<Environment>,
}

impl fmt::Display for Residual {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("condition")
    }
}

impl fmt::Debug for Residual {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl PartialEq for Residual {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Residual {}

impl Hash for Residual {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl PhysicalExpr for Residual {
    fn data_type(&self, _: &Schema) -> EngineResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> EngineResult<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> EngineResult<ColumnarValue> {
        let rows = Rows::new(batch.columns(), batch.num_rows(), &self.environment, None);
        self.environment
            .cancel
            .check()
            .and_then(|()| rows.array(&self.condition))
            .map(ColumnarValue::Array)
            .map_err(to_engine)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn PhysicalExpr>>,
    ) -> EngineResult<Arc<dyn PhysicalExpr>> {
        Ok(self)
    }

    fn fmt_sql(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
