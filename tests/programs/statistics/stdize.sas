/* The mean of 1, 2, 3 is 2, the deviation 1, and the sum of squares 14. The row of weight 0 takes no part. */
data a; input x w; datalines;
1 1
2 1
3 1
. 1
9 0
;
%macro show(options);
  proc stdize data=a out=b &options; var x; weight w; run;
  data _null_; set b; put x best8. @; run;
%mend;
options nonotes;
%show(%str(missing=7))
%show(%str(missing=median mult=10 add=100))
%show(%str(method=range))
%show(%str(method=ustd))
%show(%str(method=ustd vardef=n))
proc stdize data=a replace reponly; run;
