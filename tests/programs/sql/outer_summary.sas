/* In a subquery of HAVING, a summary of the outer query's columns is that of each outer group: 3, 30 and 300. */
data sales; input shop $ amount; datalines;
a 1
a 2
b 10
b 20
c 300
;
data bands; input band $ least; datalines;
low 5
high 100
;
proc sql;
  select shop, sum(amount) as total from sales s group by shop
    having exists (select * from bands where least <= sum(s.amount));
  select shop, (select count(*) from bands where least <= sum(s.amount)) as bands from sales s group by shop;
  select shop from sales s group by shop having exists (select * from bands where least <= sum(least));
quit;
