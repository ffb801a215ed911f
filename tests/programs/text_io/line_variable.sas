/* _FILE_ is the line being written. Setting it replaces the line and leaves the pointer. */
data kept;
  file log;
  _file_ = 'This is from FILE, sir.';
  put @14 'both';
  do i = 1 to 2;
    _file_ = 'twice';
    put;
  end;
  put 'held ' i @;
  so_far = _file_ || '!';
  _file_ = upcase(_file_);
  put so_far;
  put 'written';
  put 'after ' _file_;
  put 'last' @;
  _file_ = 'replaced at the end';
run;

data _null_; file 'a.txt'; put 'a'; file 'b.txt'; _file_ = 'b'; put; run;
