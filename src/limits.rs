//! Every limit on input, in one place. `docs/limits.md` states them for users.

/// Bytes in one input file.
pub const FILE_BYTES: u64 = 64 << 20;
/// Bytes that the files we read from one zip archive may unpack to.
pub const UNPACKED_BYTES: u64 = 256 << 20;
/// Files and folders that are looked at in one project folder.
pub const PROJECT_FILES: usize = 50_000;
/// Brackets or blocks open at once in a text notation, and operators nested in one expression.
pub const NESTING: usize = 250;
/// Elements open at once in an XML file.
pub const XML_DEPTH: usize = 500;
/// Nodes in one XML file, after entities are expanded.
pub const XML_NODES: u32 = 5_000_000;
/// Bytes that the entities of one XML file may expand to.
pub const XML_ENTITY_BYTES: usize = 16 << 20;
/// Scalar variables in a state, counting each array element.
pub const CELLS: usize = 200_000;
/// Action instances in a model: rules times the arguments that they can be given.
pub const INSTANCES: usize = 500_000;
/// Variants of the rules of a PoliS model: one for each space that a rule runs in and each kind of tuple it matches.
pub const RULE_VARIANTS: usize = 20_000;
/// Operations in all action instances together, with loops and quantifiers written out.
pub const GROUND_SIZE: u64 = 100_000_000;
/// Statements that the `init` of a graph grammar runs, and attributes that it makes.
pub const INIT_STEPS: usize = 2_000_000;
/// Calls inside calls, in a graph grammar.
pub const FUNCTION_DEPTH: usize = 20;
/// The choices of one rule. One in a loop counts for each round.
pub const CHOICES: usize = 32;
/// Operators and atoms in one property, with its quantifiers written out.
pub const FORMULA_SIZE: usize = 200_000;
/// States of the automaton for one LTL property.
pub const AUTOMATON_STATES: usize = 4_000;
/// Values in one domain of an enterprise application, if they serve as keys or arguments.
pub const DOMAIN_VALUES: i64 = 1_000;
/// Rows that one table of an enterprise application could have: the product of the domains of its key.
pub const TABLE_ROWS: usize = 1_000;
/// Combinations of possible rows that the joins of one query may come to.
pub const JOINED_ROWS: usize = 2_000;
/// Rows that SQL scripts may leave in one table. With more, the table's rows are unknown.
pub const SEEDED_ROWS: usize = 100;
/// Tokens in one SQL statement. A longer `INSERT` makes its table's rows unknown.
pub const SQL_TOKENS: usize = 200_000;
/// Tokens in one SQL expression that is modelled.
pub const SQL_EXPRESSION_TOKENS: usize = 4_000;
/// Statements and database operations in one Java transaction, with its loops and calls written out.
pub const JAVA_STEPS: usize = 100_000;
/// Bytes in a string that Java code computes from literals. A longer one is an unknown value.
pub const JAVA_TEXT: usize = 2_000;
/// Points in one Java call at which it may write again after a commit.
pub const JAVA_COMMITS: usize = 32;
/// Texts that one dynamic statement of MyBatis may come to.
pub const SQL_VARIANTS: usize = 64;
/// Operations spent on one question about one call from any database. Beyond that it is left open.
pub const SEARCH_NODES: usize = 2_000_000;
/// Operations that all such questions together may cost an engine. The rest are answered beforehand.
pub const ENGINE_NODES: usize = 1_000_000;
/// Conflicts that the SAT solver may meet for one such question, if that search does not settle it.
pub const SAT_CONFLICTS: usize = 100_000;
/// The solver's work on a question about a pair of calls, as conflicts times operations: what all the pairs share, and
/// the least that one gets.
pub const PAIR_EFFORT: usize = 1_200_000_000;
pub const LEAST_PAIR_EFFORT: usize = 60_000_000;
/// Operations in all the schedules of one pair of calls from any database.
pub const PAIR_NODES: usize = 1_500_000;
/// Calls that run at once.
pub const CLIENTS: usize = 3;
/// Tables for which a locking read and a version are tried as repairs.
pub const REPAIRED_TABLES: usize = 3;
/// Steps of a BPEL composition, with its parallel and repeated scopes written out.
pub const BPEL_STEPS: usize = 200_000;

/// Nodes of a BPMN diagram, with its calls and parallel instances written out.
pub const BPMN_NODES: usize = 20_000;

/// The same for processes in several files. With more, each is checked with its calls open.
pub const BPMN_LINKED_NODES: usize = 2_500;
/// States that are searched for such processes, before each is checked with its calls open.
pub const PART_STATES: usize = 200_000;
/// Runs of a BPMN loop, firings of a timer cycle, and instances of a task, that are counted exactly.
pub const BPMN_REPETITIONS: usize = 100;
/// Parallel instances of a BPMN sub-process that are written out.
pub const BPMN_COPIES: usize = 16;
/// Bytes in one expression or script of BPMN or DMN that is evaluated.
pub const EXPRESSION_BYTES: usize = 20_000;
/// Nodes of one such expression, with the decisions and assignments that it reads written out.
pub const EXPRESSION_NODES: usize = 200_000;
/// Combinations of values for which it is evaluated, and those times its nodes.
pub const EXPRESSION_CASES: usize = 50_000;
pub const EXPRESSION_WORK: usize = 100_000_000;
/// Values of one variable that are computed and tracked exactly, such as those of a counter.
pub const COMPUTED_VALUES: usize = 128;
/// Files over which one UML model is spread.
pub const XMI_FILES: usize = 200;
/// What a crawl takes unless its settings say otherwise: pages for each visitor, clicks from the start, URLs for each
/// page, and seconds in all and for one request.
pub const CRAWL_PAGES: usize = 10_000;
pub const CRAWL_CLICKS: usize = 500;
pub const CRAWL_SAMPLES: usize = 3;
pub const CRAWL_SECONDS: u64 = 600;
pub const REQUEST_SECONDS: u64 = 10;
/// Pages of a crawl that differ only in their query.
pub const CRAWL_QUERIES: usize = 200;
/// Redirects after one request, and bytes that are read of one page.
pub const REDIRECTS: usize = 10;
pub const PAGE_BYTES: u64 = 4 << 20;
/// Entries of a recording between a request and its redirect, or the page that it comes from.
pub const HAR_LOOKAHEAD: usize = 200;
/// Values in all the states that a report shows of one run. Of a longer run it shows the first and the last.
pub const SHOWN_VALUES: usize = 400_000;
/// The stack on which models are processed, enough for the deepest input that the limits admit.
pub const STACK_BYTES: usize = 256 << 20;
