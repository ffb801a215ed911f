/* Steps that take many BY groups or rows at a time, each beside another way to the same answer. */
data visits;
  do id = 1 to 40;
    do visit = 1 to 1 + mod(id * 7, 5) * (1 + 9 * (id = 18));
      x = mod(id * visit * 37, 101) / 4;
      y = mod(id + visit * 11, 17) + x / 2;
      if mod(id + visit, 9) = 0 then x = .;
      times = mod(id, 13) > 0;
      output;
    end;
  end;
run;

%macro same(base, other);
  proc compare base=&base compare=&other noprint criterion=1e-12; run;
  %put &base and &other differ: %eval(&sysinfo >= 64);
%mend;

proc means data=visits noprint;
  by id; var x;
  output out=by_means(drop=_:) n=n mean=mean std=std median=median;
run;
proc univariate data=visits noprint;
  by id; var x;
  output out=by_univariate n=n mean=mean std=std median=median;
run;
proc sql;
  create table in_sql as
    select id, count(x) as n, mean(x) as mean, std(x) as std, median(x) as median from visits group by id;
quit;
%same(in_sql, by_means)
%same(in_sql, by_univariate)

/* A group whose rows all count zero times keeps its row. */
proc summary data=visits; by id; freq times; var y; output out=counted sum=total; run;
proc print data=counted noobs; where id in (12, 13, 14); run;

proc standard data=visits out=centered(drop=times) mean=0; by id; var x y; run;
proc sql;
  create table remerged as
    select id, visit, x - mean(x) + 100 as x, y - mean(y) + 100 as y from visits group by id;
  update centered set x = x + 100, y = y + 100;
quit;
%same(remerged, centered)

/* X has gaps, and Y and VISIT have none. */
proc corr data=visits nosimple noprob pearson spearman; var x y visit; run;

data changed;
  set visits;
  if id = 18 and visit in (3, 4, 10) then y = y + 1;
  if id = 30 and visit = 1 then delete;
run;
proc compare base=visits compare=changed out=unequal outnoequal noprint; id id visit; var y; run;
proc print data=unequal noobs; run;
