/* A format makes one group of values that do not sort together. */
options nonotes;
proc format; value parity 1, 3 = 'odd' 2, 4 = 'even'; run;
cas mine;
libname mine cas;
data mine.a; do k = 1 to 4; id = byte(96 + k); x = 10 * k; output; end; run;
proc cas;
  grouped = {name='a', groupBy={{name='k', format='parity.'}}};
  transpose.transpose result=r / table=grouped, transpose='x', id='id', casOut='turned';
  table.fetch / table='turned';
  deduplication.deduplicate result=r / table=grouped, casOut='firsts';
  table.fetch / table='firsts';

  /* As swat asks for a filtered table with a computed column. */
  table.view result=r / name='v', tables={{name='a', vars={'k'}, computedVars={'twice', '_gt_1_'},
    computedVarsProgram='twice = 2 * x; _gt_1_ = k > 2;', where='_gt_1_'}};
  table.fetch / table='v';
quit;
proc cas; aggregation.aggregate / table='a', varSpecs={{name='x', agg='max', percentile=10}}; quit;
proc cas; aggregation.aggregate / table='a', varSpecs={{name='x', agg='max', columnNames={'p', 'q'}}}; quit;
