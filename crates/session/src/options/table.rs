//! Every system option that caslet knows, apart from the macro processor's own.

/// The values that an option takes.
#[derive(Clone, Copy, Debug)]
pub enum Takes {
    /// NAME or NONAME.
    Flag,
    /// A whole number in this range, or MIN or MAX.
    Number(i64, i64),
    /// Each choice is a name and its aliases, joined by `|`.
    OneOf(&'static [&'static str]),
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Acted,
    /// It would change answers, so any value but the default is an error.
    Fixed,
}

#[derive(Debug)]
pub struct SystemOption {
    /// The name, then its aliases, joined by `|`.
    pub names: &'static str,
    pub takes: Takes,
    /// As GETOPTION gives it.
    pub default: &'static str,
    pub effect: Effect,
    pub description: &'static str,
}

impl SystemOption {
    pub fn name(&self) -> &'static str {
        crate::procs::first_name(self.names)
    }

    const fn fixed(self) -> Self {
        Self {
            effect: Effect::Fixed,
            ..self
        }
    }
}

const fn option(
    names: &'static str,
    takes: Takes,
    default: &'static str,
    description: &'static str,
) -> SystemOption {
    SystemOption {
        names,
        takes,
        default,
        effect: Effect::Acted,
        description,
    }
}

const MAX: &str = "9223372036854775807";
const CONDITION: Takes = Takes::OneOf(&["ERROR", "WARN", "WARNING", "NOWARN", "NOWARNING"]);

#[rustfmt::skip]
pub const OPTIONS: &[SystemOption] = &[
    option("_LAST_", Takes::Text, "_NULL_", "The table that a step reads when it names none."),
    option("BYERR", Takes::Flag, "BYERR", "Sorting _NULL_ is an error."),
    option("BYLINE", Takes::Flag, "BYLINE", "Prints a BY line above each BY group."),
    option("BYSORTED", Takes::Flag, "BYSORTED", "BY needs sorted rows.").fixed(),
    option("CAPS", Takes::Flag, "NOCAPS", "Turns the program's text to upper case.").fixed(),
    option("CARDIMAGE", Takes::Flag, "NOCARDIMAGE", "Reads the program as punched cards.").fixed(),
    option("CASLIB", Takes::Text, "", "The active caslib of new CAS sessions."),
    option("CENTER|CENTRE", Takes::Flag, "CENTER", "Centres the listing."),
    option("CHARCODE", Takes::Flag, "NOCHARCODE", "Pairs such as ?( stand for special characters.").fixed(),
    option("CMPLIB", Takes::Text, "", "The tables that hold PROC FCMP functions."),
    option("COMPRESS", Takes::OneOf(&["NO|N|FALSE|OFF", "YES|Y|TRUE|ON", "CHAR", "BINARY"]), "NO", "Compresses new sas7bdat files."),
    option("DATE", Takes::Flag, "DATE", "Prints the date on each page of the listing."),
    option("DATESTYLE", Takes::OneOf(&["MDY|LOCALE", "DMY", "YMD"]), "MDY", "The order in which ANYDT informats read an ambiguous date."),
    option("DKRICOND", CONDITION, "ERROR", "What a missing variable in an input table's DROP=, KEEP= or RENAME= causes."),
    option("DKROCOND", CONDITION, "WARN", "What a missing variable in an output table's DROP, KEEP or RENAME causes."),
    option("DLCREATEDIR", Takes::Flag, "NODLCREATEDIR", "LIBNAME creates a folder that does not exist."),
    option("DQUOTE", Takes::Flag, "DQUOTE", "Double quotes may enclose text.").fixed(),
    option("DSNFERR", Takes::Flag, "DSNFERR", "A table that does not exist is an error, rather than read as _NULL_."),
    option("DSOPTIONS", Takes::Text, "", "With NOTE2ERR, a DATA step's notes on its values are errors."),
    option("ENCODING", Takes::OneOf(&["UTF-8|UTF8"]), "UTF-8", "The encoding of text in the session.").fixed(),
    option("ERRORABEND|ERRABEND", Takes::Flag, "NOERRORABEND", "Ends the program at the first error."),
    option("ERRORBYABEND", Takes::Flag, "NOERRORBYABEND", "Ends the program at an error in BY groups.").fixed(),
    option("ERRORCHECK", Takes::OneOf(&["NORMAL", "STRICT"]), "NORMAL", "With STRICT, a failed %INCLUDE ends the program, and SYNTAXCHECK follows a failed LIBNAME, FILENAME or LOCK."),
    option("ERRORS", Takes::Number(0, i32::MAX as i64), "20", "The most rows for which a DATA step prints data errors."),
    option("FIRSTOBS", Takes::Number(1, i64::MAX), "1", "The first row that steps read."),
    option("FMTERR", Takes::Flag, "FMTERR", "A format that cannot be found is an error."),
    option("FMTSEARCH", Takes::Text, "(WORK LIBRARY)", "The catalogs that are searched for formats."),
    option("INVALIDDATA", Takes::Text, ".", "The value that invalid numeric data reads as.").fixed(),
    option("LABEL", Takes::Flag, "LABEL", "Procedures may use labels."),
    option("LINESIZE|LS", Takes::Number(64, 256), "132", "The width of the log and the listing."),
    option("LOCALE", Takes::OneOf(&["EN_US|EN|ENUSA|ENGLISH|ENGLISH_UNITEDSTATES"]), "EN_US", "The language and region.").fixed(),
    option("LRECL", Takes::Number(1, 32_767), "32767", "The record length of files that state none."),
    option("MCOMPILE", Takes::Flag, "MCOMPILE", "Macros may be defined.").fixed(),
    option("MERGENOBY", Takes::OneOf(&["NOWARN", "WARN", "ERROR"]), "NOWARN", "What MERGE without BY causes."),
    option("MISSING", Takes::Text, ".", "The character that a missing number prints as."),
    option("NOTES", Takes::Flag, "NOTES", "Writes notes to the log."),
    option("NUMBER", Takes::Flag, "NUMBER", "Prints a number on each page of the listing."),
    option("OBS", Takes::Number(0, i64::MAX), MAX, "The last row that steps read."),
    option("PAGENO", Takes::Number(1, i32::MAX as i64), "1", "The number of the next page."),
    option("REPLACE", Takes::Flag, "REPLACE", "Tables outside WORK may be replaced."),
    option("SESSOPTS|CASSESSOPTS", Takes::Text, "", "The options of the current CAS session, and of new ones."),
    option("SESSREF|CASNAME", Takes::Text, "", "The CAS session that statements use."),
    option("SORTSEQ", Takes::Text, "", "The collating sequence of PROC SORT."),
    option("SOURCE", Takes::Flag, "SOURCE", "Writes the program's lines to the log."),
    option("SQLREMERGE", Takes::Flag, "SQLREMERGE", "PROC SQL may merge summaries back into rows."),
    option("SQLUNDOPOLICY", Takes::OneOf(&["REQUIRED", "OPTIONAL", "NONE"]), "REQUIRED", "The default of UNDO_POLICY= in PROC SQL."),
    option("STIMER", Takes::Flag, "STIMER", "Writes each step's real and CPU time to the log."),
    option("SYNTAXCHECK", Takes::Flag, "NOSYNTAXCHECK", "After a failed step, sets OBS=0 and NOREPLACE."),
    option("SYSIN", Takes::Text, "", "The file of the program that is running."),
    option("SYSPARM", Takes::Text, "", "The text of &SYSPARM."),
    option("USER", Takes::Text, "", "The library of one-level names, in place of WORK."),
    option("VALIDMEMNAME", Takes::OneOf(&["COMPAT|COMPATIBLE", "EXTEND"]), "COMPAT", "The rules for the names of new tables."),
    option("VALIDVARNAME", Takes::OneOf(&["V7", "ANY", "UPCASE"]), "V7", "The rules for variable names that are made from data."),
    option("VARINITCHK", Takes::OneOf(&["NONOTE", "NOTE", "WARN", "ERROR"]), "NOTE", "What an uninitialized variable causes."),
    option("VARLENCHK", Takes::OneOf(&["NOWARN", "WARN", "ERROR"]), "WARN", "What reading a variable into a shorter one causes."),
    option("VNFERR", Takes::Flag, "VNFERR", "A BY variable that _NULL_ lacks is an error."),
    option("WORKTERM", Takes::Flag, "WORKTERM", "WORK is erased when the program ends.").fixed(),
    option("YEARCUTOFF", Takes::Number(1582, 19900), "1940", "The first year of the century that two-digit years fall in."),
];

/// Options that only tune or decorate, at their defaults. They are remembered for GETOPTION and skipped with a NOTE.
/// A default without `=` is a flag.
#[rustfmt::skip]
pub const SKIPPED: &[&str] = &[
    "AUTOCORRECT", "NOAUTOSIGNON", "BOMFILE", "BOTTOMMARGIN=0.000 IN", "BUFNO=1", "BUFSIZE=0",
    "CASDATALIMIT=100M", "CASHOST|CASSERVER=", "CASNWORKERS=ALL", "CASPORT=0", "CASTIMEOUT=60", "CASUSER=", "CATCACHE=0",
    "CLEANUP", "CMPOPT=", "COLORPRINTING", "COMAMID=TCP", "CPUCOUNT=ACTUAL", "NODBIDIRECTEXEC", "DBSLICEPARM=",
    "DATASTMTCHK=COREKEYWORDS", "DEBUG=", "NODETAILS", "DEVICE|DEV=", "DLDMGACTION=FAIL", "NODMSSYNCHK", "DSACCEL=ANY", "DS2ACCEL=NONE",
    "NODTRESET", "NODUPLEX", "NOECHOAUTO", "EMAILAUTHPROTOCOL=NONE", "EMAILHOST=LOCALHOST", "EMAILID=", "EMAILPORT=25",
    "EMAILSYS=SMTP", "EXTENDOBSCOUNTER=YES", "FILELOCKWAIT=0",
    "FORMCHAR=|----|+|---+=|-/\\<>*", "FORMDLIM=", "NOFULLSTIMER|FULLSTATS", "GSTYLE", "IBUFNO=0", "IBUFSIZE=0",
    "LEFTMARGIN=0.000 IN", "LOGPARM=", "NOMACROGEN", "MAXMEMQUERY=0", "METACONNECT=", "METAPASS=", "METAPORT=0",
    "METAPROTOCOL=BRIDGE", "METAREPOSITORY=", "METASERVER=", "METAUSER=", "NOMFILE", "CASINSTALL=",
    "MEMSIZE=0", "MSGLEVEL=N",
    "NOMULTENVAPPL", "NOOVP", "ORIENTATION=PORTRAIT", "NOPAGEBREAKINITIAL", "PAGESIZE|PS=60", "PAPERSIZE=LETTER",
    "PDFSECURITY=NONE", "PRINTERPATH=", "NOPRINTINIT", "PRINTMSGLIST", "QUOTELENMAX", "REMOTE=", "REUSE=NO",
    "RIGHTMARGIN=0.000 IN", "NORSASUSER", "SASCMD=", "SASTRACE=", "SASTRACELOC=", "SKIP=0", "SORTDUP=PHYSICAL", "SORTEQUALS",
    "SORTPGM=BEST", "SORTSIZE=MAX", "NOSORTVALIDATE", "NOSPOOL", "SQLGENERATION=", "SQLREDUCEPUT=DBMS", "SQL_IP_TRACE=",
    "STSUFFIX", "SVGTITLE=", "SUMSIZE=0", "SYSPRINTFONT=", "THREADS", "TOPMARGIN=0.000 IN", "UBUFNO=0", "UBUFSIZE=0", "VALIDFMTNAME=LONG",
    "VBUFSIZE=65536", "XCMD", "NOXMIN", "XSYNC", "XWAIT",
    "CONNECTPERSIST", "CONNECTWAIT", "NODMS", "GWINDOW", "NOMAUTOCOMPLOC", "NOMAUTOLOCDISPLAY", "NOMAUTOLOCINDES", "NOMEXECNOTE", "MEXECSIZE=65536",
    "NOMSTORED", "MSYMTABMAX=4194304", "MVARSIZE=65534", "SASMSTORE=", "SQLCONSTDATETIME", "NOTERMINAL", "UPRINTCOMPRESSION",
    "PDFPAGEVIEW=DEFAULT", "PAPERDEST=", "COPIES=1", "NOCOLLATE", "BINDING=DEFAULTEDGE", "NODBFMTIGNORE", "FILESYNC=HOST", "IOBLOCKSIZE=0", "CMPMODEL=BOTH",
];
