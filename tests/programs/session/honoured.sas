/* Options that change values, rows or files: each is acted on, or refused by name. */
data a; do k = 'b', 'A', 'a'; x + 1; output; end; run;

/* A member is not deleted or renamed under an option that narrows what is meant. */
data v / view=v; set a; run;
proc datasets nolist; delete a(gennum=2); quit;
proc delete data=a(where=(x=1)); run;
proc datasets nolist; modify a(rename=(x=y)); quit;
proc datasets nolist; change a=b / memtype=view; quit;
proc datasets noprint; change v=w / memtype=view; contents data=a; quit;

options sortseq=linguistic;
proc sort data=a out=bytes ascii; by k; run;
proc sql; select k from a order by k; quit;
options sortseq=ascii;
data _null_; set bytes; put k=; run;
proc sort data=a out=b nodupkey nouniquekey; by k; run;

data b; set a(idxname=k); run;
data b; set a(idxwhere=no); run;
proc sort data=a(label='Letters' in=unused) out=b; by k; run;
%put label=%sysfunc(attrc(%sysfunc(open(b)), label));

data wider; set a; y = 1; run;
data b; set wider a open=defer; run;
data b; set a wider open=defer; run;

data b; set _null_ bytes; by k; run;
options novnferr;
data b; set _null_ bytes; by k; run;

data b / note2err; y = never; run;
data b / note2err; set a; y = 1 / (x - 1); run;

libname here '.' outencoding=wlatin1;
proc sql stopontrunc; quit;
proc ds2 scond=error; quit;
libname here '.';
proc fcmp outlib=here.f.g encrypt; quit;
libname here clear;

%macro bytes(file);
  data _null_; infile "&file" recfm=n; input c $char1.; length all $80; retain all; all = cats(all, put(c, $hex2.)); call symputx('all', all); run;
  %put &all;
%mend;
options nonotes;
data e; s = 'é'; run;
filename crlf 'e.csv' termstr=crlf;
proc export data=e outfile=crlf dbms=csv replace; run;
%bytes(e.csv)
filename latin 'e.json' encoding=latin1 termstr=crlf;
proc json out=latin nosastags; export e / nokeys; run;
%bytes(e.json)

%macro hidden / secure; %let word = secret; data _null_; x = "&word"; run; %mend;
options mprint mlogic symbolgen;
%hidden
options nomprint nomlogic nosymbolgen;

data _null_; length v varchar(3); v = 1.5; put v=; run;

filename padded 'padded.txt' pad lrecl=3;
data _null_; file padded; put 'a'; run;
%bytes(padded.txt)
options lrecl=2;
data _null_; file 'short.txt'; put 'abc'; run;
options lrecl=max;
%bytes(short.txt)

options validvarname=upcase;
data upper(rename=(abc=def)); abc = 1; ghi = 2; run;
options validvarname=v7;
data _null_; set upper; put (_all_) (=); run;

options cardimage mfile nosqlremerge;
proc sql; select x, max(x) from a; quit;

ods exclude all;
ods output Freq.Table2.OneWayFreqs=second;
proc freq data=a; tables k x; run;

options dsoptions=note2err;
data b; x = '1' + 1; run;
data b / nonote2err; x = '1' + 1; run;

options errorcheck=strict syntaxcheck;
filename f temp zork;
%put %sysfunc(getoption(obs));
%include 'absent.sas'; data _null_; put "not reached"; run;
