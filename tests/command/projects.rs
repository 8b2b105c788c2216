//! What is found in a folder that has no `tracelift.toml`.

use crate::common::*;

const IMPORTS: &str = "package shop; import jakarta.persistence.*; import jakarta.validation.constraints.*; \
    import java.util.*; import org.springframework.stereotype.*; ";
const STOCK: &str = "@Entity class Item { @Id Long id; int stock; }
    interface Items extends JpaRepository<Item, Long> {}
    @Service class Shop { Items items; @Transactional public void sell(long id) { items.findById(id).orElseThrow().stock--; } }";
const ITEM: &str = "create table item (id bigint primary key, stock int not null";
const CHANGELOG: &str = "src/main/resources/db/changelog";

/// Java files get the usual imports, on their first line.
fn project(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    for (name, text) in files {
        let is_bare = name.ends_with(".java") && !text.starts_with("package");
        folder.write(name, format!("{}{text}", if is_bare { IMPORTS } else { "" }));
    }
    folder
}

fn shop(files: &[(&str, &str)]) -> Folder {
    project(&[&[("src/main/java/shop/Shop.java", STOCK)], files].concat())
}

fn item_with(column: &str) -> String {
    format!("{ITEM}, {column} int);")
}

fn inspect(folder: &Folder) -> Answer {
    json(["inspect", &folder.file("")])
}

#[track_caller]
fn section(answer: &Answer, title: &str) -> String {
    let found = answer.list("sections").iter().find(|it| it["title"] == title);
    let lines = found.unwrap_or_else(|| panic!("no `{title}` in {:#}", answer.json))["lines"].as_array().unwrap();
    lines.iter().map(|line| format!("{}\n", line.as_str().unwrap())).collect()
}

/// Each name, with `?` after it if it is not modelled.
fn entry_points(answer: &Answer) -> Vec<String> {
    let all = answer.json["summary"]["entry_points"].as_array().unwrap_or_else(|| panic!("{:#}", answer.json));
    let show = |it: &serde_json::Value| {
        format!("{}{}", it["name"].as_str().unwrap(), if it["modelled"] == true { "" } else { "?" })
    };
    all.iter().map(show).collect()
}

#[track_caller]
fn assert_has_all(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert_has(text, part));
}

#[test]
fn the_active_profile_chooses_among_the_scripts() {
    let folder = shop(&[
        ("src/main/resources/db/h2/schema.sql", &item_with("of_h2")),
        ("src/main/resources/db/mysql/schema.sql", &item_with("of_mysql")),
        ("src/main/resources/db/postgres/schema.sql", &item_with("of_postgres")),
        ("src/test/resources/data.sql", "insert into item values (1, 1, 1);"),
    ]);
    assert_has(&section(&inspect(&folder), "Tables"), "of_postgres");
    let settings = "engine: h2\nspring.sql.init.schema-locations: classpath:db/${engine}/schema.sql\n";
    folder.write("src/main/resources/application.yml", settings);
    assert_has(&section(&inspect(&folder), "Tables"), "of_h2");
    let live =
        "spring:\n  profiles:\n    active: '@stage@'\n---\nspring.config.activate.on-profile: live\nengine: mysql\n";
    folder.write("src/main/resources/application.yml", format!("{settings}{live}"));
    folder.write("pom.xml", "<project><properties><stage>live</stage></properties></project>");
    let answer = inspect(&folder);
    assert_has(&section(&answer, "Tables"), "of_mysql");
    let found = section(&answer, "Found");
    assert_has_all(&found, &["database: mysql", "profiles: live", "not run: src/main/resources/db/h2/schema.sql"]);
    assert!(!found.contains("rows:") && answer.diagnostics("warning").is_empty(), "{:#}", answer.json);
}

#[test]
fn migrations_count_before_a_dump_and_the_tests_only_if_there_is_nothing_else() {
    let folder = shop(&[("src/test/resources/tables.ddl", &item_with("of_tests"))]);
    assert_has(&section(&inspect(&folder), "Tables"), "of_tests");
    folder.write("docs/dump.sql", item_with("of_dump"));
    assert_has(&section(&inspect(&folder), "Tables"), "of_dump");
    folder.write("src/main/resources/db/migration/V1__first.sql", item_with("of_first"));
    folder.write("src/main/resources/db/migration/later/V10__as_in_oracle.sql", "alter table item add of_later int;");
    assert_eq!(section(&inspect(&folder), "Tables"), "item (id key, stock, of_first null, of_later null)\n");
}

#[test]
fn a_module_whose_tables_clash_is_set_apart() {
    let other = STOCK.replace("Shop", "Depot");
    let folder = project(&[
        ("a/pom.xml", "<project/>"),
        ("a/src/main/java/shop/Shop.java", STOCK),
        ("a/src/main/java/shop/More.java", "class More {}"),
        ("a/src/main/resources/schema.sql", &item_with("of_a")),
        ("a/target/classes/schema.sql", &item_with("stale")),
        ("b/pom.xml", "<project/>"),
        ("b/src/main/java/shop/Depot.java", &other),
        ("b/src/main/resources/schema.sql", &item_with("of_b")),
    ]);
    let answer = inspect(&folder);
    assert_has(&section(&answer, "Tables"), "of_a");
    assert_eq!(entry_points(&answer), ["Shop.sell"]);
    assert_has(&text(["inspect", &folder.file("")]).stdout, "it has a schema of its own");
    assert_has(&section(&json(["inspect", &folder.file(""), "--entry", "Depot.sell"]), "Tables"), "of_b");
}

#[test]
fn a_broken_statement_costs_only_the_calls_on_its_table() {
    let notes = "@Entity class Note { @Id Long id; } interface Notes extends JpaRepository<Note, Long> {}
        @Service class Desk { Notes notes; @Transactional public void discard(long id) { notes.deleteById(id); } }";
    let schema =
        format!("{ITEM});\ncreate table note (id bigint primary key);\nalter table note add unique (nothing);");
    let folder = shop(&[("schema.sql", &schema), ("src/main/java/shop/Desk.java", notes)]);
    let answer = inspect(&folder);
    assert_eq!((entry_points(&answer), answer.code), (vec!["Desk.discard?".into(), "Shop.sell".into()], 0));
    assert_has(&answer.diagnostics("warning").concat(), ":3: there is no column");
    folder.write("tracelift.toml", "[enterprise]\n");
    inspect(&folder).assert_refused(3, "nothing");
}

#[test]
fn a_file_that_does_not_parse_costs_only_the_calls_that_reach_it() {
    let caller = "@Service class Desk { Rates rates; public void convert() { rates.refresh(); } }";
    for broken in ["@Component class Rates { void refresh() { int = ; } }", "}}} ((( \""] {
        let folder = shop(&[("src/main/java/shop/Desk.java", caller), ("src/main/java/shop/Rates.java", broken)]);
        let answer = inspect(&folder);
        assert_eq!((entry_points(&answer), answer.code), (vec!["Desk.convert?".into(), "Shop.sell".into()], 0));
        assert_has(&answer.diagnostics("warning").concat(), "the calls that reach this file are not checked");
        folder.write("tracelift.toml", "[enterprise]\nsources = [\"src\"]\n");
        assert_eq!(inspect(&folder).code, 2);
    }
}

#[test]
fn a_missing_module_costs_the_calls_into_it() {
    let caller = "package com.acme.shop; import com.acme.ledger.Ledger;
        @Service class Desk { Ledger ledger; public void book() { ledger.post(1); } }";
    let pom = "<project><modules>\n<module>ledger</module></modules></project>";
    let answer = inspect(&shop(&[("pom.xml", pom), ("src/main/java/com/acme/shop/Desk.java", caller)]));
    assert_eq!(entry_points(&answer), ["Desk.book?", "Shop.sell"]);
    assert_has(&answer.diagnostics("warning").concat(), ":2: the module `ledger` is missing");
    assert_has(&answer.json.to_string(), "the code of `com.acme.ledger.Ledger` is missing");
}

const LIBRARY: &str = r#"
@MappedSuperclass abstract class Stored<K> { @Id @GeneratedValue(strategy = GenerationType.IDENTITY) K id; }
@Embeddable class Address { String zipCode; @Column(nullable = false) String town; }
enum Level { LOW, HIGH }
@Entity @Table(uniqueConstraints = @UniqueConstraint(name = "one_card", columnNames = {"cardNumber", "level"}))
class LibraryMember extends Stored<Long> {
    @NotNull String cardNumber; @Min(0) int fines; @Transient int age; @Enumerated(EnumType.STRING) Level level;
    @AttributeOverride(name = "town", column = @Column(name = "home_town")) Address home;
    @ManyToMany Set<Medium> likedMedia; @ElementCollection List<String> nickNames;
    @OneToMany(mappedBy = "member") List<Loan> loans;
}
@Entity class Medium extends Stored<Long> { static final String ISBN = "isbn_code"; @Column(name = ISBN, unique = true) String isbn; }
@Entity class Disc extends Medium { int minutes; }
@Embeddable class LoanKey { Long memberId; int serial; }
@Entity @Inheritance(strategy = InheritanceType.JOINED)
class Loan { @EmbeddedId LoanKey key; @MapsId("memberId") @ManyToOne LibraryMember member;
    @OneToOne(optional = false) @OnDelete(action = OnDeleteAction.CASCADE) Medium medium; }
@Entity class LongLoan extends Loan { Integer weeks; }
@Service class Desk { public void idle() {} }"#;

#[test]
fn the_entities_give_the_schema_that_hibernate_generates() {
    let answer = inspect(&project(&[("src/Library.java", LIBRARY)]));
    let tables = [
        "library_member (id key generated, card_number, fines, level null, zip_code null, home_town null)",
        "medium (id key generated, dtype, isbn_code null, minutes null)",
        "loan (member_id key, serial key, medium_id)",
        "long_loan (member_id key, serial key, weeks null)",
        "library_member_liked_media (library_member_id key, liked_media_id key)",
        "library_member_nick_names (library_member_id, nick_names null, (row) key generated)",
    ];
    assert_eq!(section(&answer, "Tables").lines().collect::<Vec<_>>(), tables);
    let rules = [
        "one_card: library_member UNIQUE (card_number, level)",
        "medium UNIQUE (isbn_code)",
        "loan UNIQUE (medium_id)",
        "loan FOREIGN KEY (medium_id) REFERENCES medium (id) ON DELETE CASCADE",
        "long_loan FOREIGN KEY (member_id, serial) REFERENCES loan (member_id, serial)",
        "library_member_fines_check",
        "'LOW', 'HIGH'",
    ];
    assert_has_all(&section(&answer, "Rules"), &rules);
    assert_eq!(answer.diagnostics("warning"), [""; 0]);
}

#[test]
fn outside_spring_boot_names_are_kept() {
    let folder = project(&[("src/Library.java", LIBRARY), ("pom.xml", "<project>io.quarkus</project>")]);
    folder.write(
        "src/Tag.java",
        format!("{IMPORTS} @Entity class ShelfTag extends PanacheEntity {{ public String fullName; }}"),
    );
    let tables = ["librarymember_medium (librarymember_id key, likedmedia_id key)", "shelftag (id key, fullname null)"];
    assert_has_all(&section(&inspect(&folder), "Tables"), &tables);
}

#[test]
fn hibernate_replaces_or_completes_the_tables_of_scripts_as_it_is_told() {
    let note = ("src/main/java/shop/Note.java", "@Entity class Note { @Id Long id; }");
    let folder = shop(&[("schema.sql", &item_with("scripted")), note]);
    for (mode, tables) in [
        ("none", "item (id key, stock, scripted null)\n"),
        ("update", "item (id key, stock, scripted null)\nnote (id key)\n"),
        ("create", "note (id key)\nitem (id key, stock)\n"),
    ] {
        folder.write("application.properties", format!("spring.jpa.hibernate.ddl-auto={mode}"));
        assert_eq!(section(&inspect(&folder), "Tables"), tables);
    }
}

fn with_changelog() -> Folder {
    let folder = Folder::new();
    for name in ["master.xml", "items.csv", "later/1.yaml", "later/2.sql", "../../application.properties"] {
        let path = format!("{CHANGELOG}/{name}");
        folder.write(&path, fixture(&format!("enterprise/changelog/{path}")));
    }
    folder.write("src/main/java/shop/Shop.java", format!("{IMPORTS}{STOCK}"));
    folder
}

#[test]
fn a_changelog_is_run_with_its_includes_filters_and_rows() {
    let folder = with_changelog();
    let answer = inspect(&folder);
    let tables = "item (id key generated, stock, label null)\nshelf (id key, item_id null, height null)\n";
    assert_eq!(section(&answer, "Tables"), tables);
    assert_has(
        &section(&answer, "Rules"),
        "holds: shelf FOREIGN KEY (item_id) REFERENCES item (id) ON DELETE SET NULL",
    );
    // Only the loaded row can be sold.
    assert_eq!(text(["init", &folder.file("")]).code, 0);
    assert_eq!(json(["check", &folder.file("")]).verdict("in_stock"), "violated");
}

#[test]
fn later_changes_undo_and_amend_earlier_ones() {
    let changes = r#"<databaseChangeLog><changeSet id="8">
      <createTable tableName="bin"><column name="id" type="int"/><column name="code" type="java.sql.Types.VARCHAR(9)"/></createTable>
      <renameTable oldTableName="bin" newTableName="box"/><addPrimaryKey tableName="box" columnNames="code"/>
      <dropPrimaryKey tableName="box"/><dropNotNullConstraint tableName="box" columnName="code"/>
      <addPrimaryKey tableName="box" columnNames="id"/><addAutoIncrement tableName="box" columnName="id"/>
      <insert tableName="box"><column name="code" value="a"/></insert>
      <addColumn tableName="box"><column name="size" type="int" valueNumeric="1"><constraints nullable="false"/></column></addColumn>
      <modifyDataType tableName="box" columnName="size" newDataType="bigint"/>
      <addDefaultValue tableName="box" columnName="size" defaultValueNumeric="2"/><dropDefaultValue tableName="box" columnName="size"/>
      <addUniqueConstraint tableName="box" columnNames="code, size" constraintName="gone"/>
      <dropUniqueConstraint tableName="box" constraintName="gone"/>
      <createIndex tableName="box" indexName="gone_too" unique="true"><column name="size"/></createIndex>
      <dropIndex tableName="box" indexName="gone_too"/>
      <createIndex tableName="box" indexName="one_code" unique="true"><column name="code"/></createIndex>
      <dropForeignKeyConstraint baseTableName="shelf" constraintName="holds"/><dropTable tableName="shelf"/>
      <createSequence sequenceName="s" startValue="5"/><alterSequence sequenceName="s" incrementBy="2"/><dropSequence sequenceName="s"/>
      <createView viewName="v">select * from box</createView><dropView viewName="v"/>
      <update tableName="box"><column name="size" valueNumeric="3"/><where>code = 'a'</where></update>
      <delete tableName="box"><where>size = 4</where></delete><sql>alter table box add lid int</sql>
    </changeSet></databaseChangeLog>"#;
    let folder = with_changelog();
    folder.write(&format!("{CHANGELOG}/later/3.xml"), changes);
    let answer = inspect(&folder);
    assert_eq!(answer.diagnostics("warning"), [""; 0]);
    assert!(section(&answer, "Tables").ends_with("label null)\nbox (id key generated, code null, size, lid null)\n"));
    let rules = section(&answer, "Rules");
    assert!(rules.contains("one_code: box UNIQUE (code)") && !rules.contains("gone"), "{rules}");
}

#[test]
fn springs_xml_names_the_scripts() {
    let context = r#"<beans xmlns:jdbc="j"><jdbc:script location="classpath:db/b.sql"/><jdbc:script location="classpath:db/rows.sql"/></beans>"#;
    let folder = shop(&[
        ("src/main/webapp/context.xml", context),
        ("src/main/resources/db/a.sql", &item_with("of_a")),
        ("src/main/resources/db/b.sql", &item_with("of_b")),
        ("src/main/resources/db/rows.sql", "insert into item values (1, 1, 1);"),
    ]);
    assert_has_all(&section(&inspect(&folder), "Found"), &["schema: src/main/resources/db/b.sql\n", "db/rows.sql\n"]);
}

#[test]
fn an_unknown_change_is_an_unknown_effect_on_its_table() {
    for (table, entry) in [("shelf", "Shop.sell"), ("item", "Shop.sell?")] {
        let folder = with_changelog();
        let change =
            format!("databaseChangeLog:\n- changeSet:\n    changes:\n    - mergeColumns: {{tableName: {table}}}");
        folder.write(&format!("{CHANGELOG}/later/3.yaml"), change);
        let answer = inspect(&folder);
        assert_eq!(entry_points(&answer), [entry]);
        assert_has(&answer.diagnostics("warning").concat(), ":4: the statement `mergeColumns");
    }
}

#[test]
fn a_changelog_that_cannot_be_read_concerns_every_table() {
    for broken in
        ["databaseChangeLog: [", "databaseChangeLog:\n- include: {file: nowhere.xml}", "databaseChangeLog: &a [*a]"]
    {
        let folder = with_changelog();
        folder.write(&format!("{CHANGELOG}/later/3.yaml"), broken);
        assert_eq!(entry_points(&inspect(&folder)), ["Shop.sell?"], "{broken}");
    }
}

#[test]
fn profiles_and_bean_methods_choose_the_implementation() {
    let code = r#"interface Rate { int of(); }
        @Component @Profile("cheap") class Cheap implements Rate { public int of() { return 1; } }
        class Plain implements Rate { public int of() { return 2; } }
        class Made implements Rate { public int of() { return 3; } }
        @Configuration class Setup { @Bean @Profile("!cheap") Rate rate() { return new Made(); } }
        @Service class Desk { Rate rate; public int quote() { return rate.of(); } }"#;
    let folder = shop(&[("src/main/java/shop/Desk.java", code)]);
    assert_has(&section(&inspect(&folder), "Components"), "the code of Made");
    folder.write("src/main/resources/application.properties", "spring.profiles.active=cheap");
    assert_has(&section(&inspect(&folder), "Components"), "the code of Cheap");
}

#[test]
fn handlers_are_found_on_interfaces_and_without_them() {
    let code = r#"interface Selling { @PostMapping void sell(); }
        @RestController class Declared implements Selling { public void sell() {} @GetMapping void hidden() {} }
        @RestController class Generated implements StockApi { @Override public void count() {} public void helper() {} }
        @FeignClient interface Remote { @GetMapping void ask(); }
        @Component class Fallback implements Remote { public void ask() {} }
        @RestController @Profile("never") class Absent { @GetMapping public void absent() {} }"#;
    let answer = inspect(&shop(&[("src/main/java/shop/Web.java", code)]));
    assert_eq!(entry_points(&answer), ["Declared.sell", "Declared.hidden", "Generated.count"]);
}

#[test]
fn services_stand_for_the_requests_of_servlets() {
    let servlet =
        "class Page extends HttpServlet { protected void doPost(HttpServletRequest in, HttpServletResponse out) {} }";
    let names = entry_points(&inspect(&shop(&[("src/main/java/shop/Page.java", servlet)])));
    assert_eq!(names.iter().map(|it| it.trim_end_matches('?')).collect::<Vec<_>>(), ["Shop.sell", "Page.doPost"]);
}

#[test]
fn init_starts_from_any_rows_if_no_call_could_commit_otherwise() {
    let folder = shop(&[]);
    assert_eq!(text(["init", &folder.file("")]).code, 0);
    assert_has(&folder.read("tracelift.toml"), "\nstart = \"any\"");
}

#[test]
fn init_writes_what_was_inferred() {
    let folder = shop(&[("src/main/resources/import.sql", "insert into item (id, stock) values (1, 1);")]);
    let before = inspect(&folder);
    assert_eq!(text(["init", &folder.file("")]).code, 0);
    let written = [
        "schema = [\"src/main/java/shop\"]",
        "data = [\"src/main/resources/import.sql\"]",
        "\nstart = ",
        "\nrollback = ",
    ];
    assert_has_all(&folder.read("tracelift.toml"), &written);
    let after = inspect(&folder);
    assert_eq!((section(&after, "Rules"), entry_points(&after)), (section(&before, "Rules"), entry_points(&before)));
}

#[test]
fn settings_that_do_not_parse_get_a_warning_that_quotes_nothing() {
    let settings = "spring:\n  datasource:\n\tpassword: hunter2\n";
    let folder = shop(&[("src/main/resources/application.yml", settings)]);
    let output = text(["inspect", &folder.file("")]);
    assert_has(&output.stderr, "application.yml:3 are not read");
    assert!(!output.stderr.contains("hunter2"));
}

#[test]
fn rows_that_cannot_be_loaded_prove_nothing() {
    let folder = with_changelog();
    folder.write(&format!("{CHANGELOG}/items.csv"), "id,stock,label\n1,0,a\n");
    let seeded = json(["check", &folder.file(""), "--start", "seeded"]);
    assert_eq!([seeded.verdict("in_stock"), seeded.verdict("no_dead_transactions")], ["unknown"; 2]);
    assert_eq!(json(["check", &folder.file("")]).verdict("in_stock"), "violated");
}
