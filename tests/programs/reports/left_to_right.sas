/* A compute block sees the columns before its own, and finds those after it missing. */
data a; x = 1; y = 10; run;
proc report data=a out=b;
  column x early y late;
  define early / computed;
  define late / computed;
  compute early; early = sum(x.sum, y.sum); endcomp;
  compute late; late = sum(x.sum, y.sum); endcomp;
run;
