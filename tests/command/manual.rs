//! Runs every `tracelift` command in the `sh` blocks of the manual. One that ends in `# exits N` must exit with that
//! code, and any other with 0. A block whose first line is `// NAME.obgg` is saved under that name.

use std::path::Path;

use crate::common::*;

#[test]
fn the_commands_of_the_manual_exit_as_stated() {
    let pages = walkdir::WalkDir::new(format!("{ROOT}/docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let mut count = 0;
    for page in
        pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([Path::new(ROOT).join("README.md")])
    {
        let (folder, page_text) = (Folder::new(), std::fs::read_to_string(&page).unwrap());
        std::os::unix::fs::symlink(format!("{ROOT}/fixtures"), folder.file("fixtures")).unwrap();
        let blocks = page_text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        let save = |(_, text): &(&str, &str)| {
            let name = text.lines().next().and_then(|line| line.strip_prefix("// ")).filter(|it| it.ends_with(".obgg"));
            name.into_iter().for_each(|name| _ = folder.write(name, text));
        };
        for line in blocks.inspect(save).filter(|block| block.0 == "sh").flat_map(|block| block.1.lines()) {
            let Some(words) = line.strip_prefix("tracelift ").or(line.strip_prefix("cargo run --release -- ")) else {
                continue;
            };
            let stated = line.split_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
            let words = shlex::split(words).unwrap();
            if words.windows(2).all(|pair| pair[0] != "--engine" || has_engine(&pair[1])) {
                let Output { code, stdout, stderr } = finish(command().current_dir(folder.path()).args(words));
                assert_eq!(code, stated, "{}: {line}\n{stdout}{stderr}", page.display());
                count += 1;
            }
        }
    }
    assert!(count > 20);
}
