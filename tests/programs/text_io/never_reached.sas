/* A step that has no rows still empties its file, unless it only appends. */
data none; y = 1; stop; run;
data _null_; file 'old.txt'; put 'yesterday'; run;
data _null_; set none; file 'old.txt' mod; put y; run;
data _null_; infile 'old.txt'; input; put _infile_; run;
data _null_; set none; file 'old.txt'; put y; run;
data _null_; infile 'old.txt'; input; put _infile_; run;
