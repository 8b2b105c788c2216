//! Models of any size.

use tempfile::TempDir;

pub const LARGE_POLIS: &str = "--set CLIENTS=4 --set REQUESTS=6";
pub const LARGEST_ORDERS: &str = "--set O=3 --set C=2 --set I=2";

pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().expect("a folder"))
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.0.path().join(name);
        std::fs::write(&path, text).expect("the folder is writable");
        path.to_string_lossy().into_owned()
    }
}

/// A `flow` or `sequence` of one-way invokes between a receive and its reply.
pub fn process(kind: &str, size: usize) -> String {
    let invoke = |at| format!("<invoke name=\"call{at}\" partnerLink=\"partner\" operation=\"op{at}\"/>\n");
    let invokes: String = (0..size).map(invoke).collect();
    format!(
        r#"<process name="p" targetNamespace="urn:p" xmlns:p="urn:p" xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <partnerLinks><partnerLink name="partner" partnerLinkType="p:link" myRole="service" partnerRole="client"/></partnerLinks>
  <sequence>
    <receive partnerLink="partner" operation="ask" createInstance="yes"/>
    <{kind}>{invokes}</{kind}>
    <reply partnerLink="partner" operation="ask"/>
  </sequence>
</process>"#
    )
}

/// BPMN with one task on each branch of a parallel gateway.
pub fn branches(count: usize) -> String {
    let flow =
        |from: &str, to: &str| format!("<sequenceFlow id=\"{from}_{to}\" sourceRef=\"{from}\" targetRef=\"{to}\"/>\n");
    let branch = |task: String| format!("<task id=\"{task}\"/>{}{}", flow("fork", &task), flow(&task, "join"));
    let flows = (0..count).map(|at| branch(format!("task{at}"))).chain([flow("start", "fork"), flow("join", "end")]);
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p">
<startEvent id="start"/><parallelGateway id="fork"/><parallelGateway id="join"/><endEvent id="end"/>{}</process></definitions>"#,
        flows.collect::<String>()
    )
}

/// One process of a deployment: ten reviews that each depend on an amount. Two of every three call the next.
pub fn deployed(number: usize) -> String {
    let flow = |from: &str, to: &str, inner: &str| {
        format!("<sequenceFlow id=\"{from}_{to}\" sourceRef=\"{from}\" targetRef=\"{to}\">{inner}</sequenceFlow>\n")
    };
    let review = |at: usize| {
        let (split, task, next) = (format!("g{at}"), format!("review{at}"), format!("g{}", at + 1));
        let condition = |op: &str| format!("<conditionExpression>${{amount{at} {op} 1000}}</conditionExpression>");
        let flows =
            [flow(&split, &task, &condition("gt")), flow(&split, &next, &condition("le")), flow(&task, &next, "")];
        format!("<exclusiveGateway id=\"{split}\"/><userTask id=\"{task}\"/>{}", flows.concat())
    };
    let last = match number % 3 {
        2 => "<task id=\"g10\"/>".to_owned(),
        _ => format!("<callActivity id=\"g10\" calledElement=\"p{}\"/>", number + 1),
    };
    format!(
        r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p{number}">
<startEvent id="start"/>{}{last}<endEvent id="end"/>{}{}</process></definitions>"#,
        (0..10).map(review).collect::<String>(),
        flow("start", "g0", ""),
        flow("g10", "end", "")
    )
}

/// XMI for a binary tree of pages that all link back to the first. Attributes bring a page to 2 kB.
pub fn site(pages: usize) -> String {
    let (mut elements, mut stereotypes) = (String::new(), String::new());
    for page in 0..pages {
        let targets = [0, 2 * page + 1, 2 * page + 2].into_iter().filter(|&target| target < pages);
        let links: Vec<_> = targets.map(|target| (format!("l{page}_{target}"), target)).collect();
        elements += &format!("<packagedElement xmi:type=\"uml:Class\" xmi:id=\"p{page}\" name=\"Page{page}\">\n");
        for field in 0..13 {
            elements += &format!(
                "<ownedAttribute xmi:type=\"uml:Property\" xmi:id=\"f{page}_{field}\" name=\"field{field}\" visibility=\"private\"/>\n"
            );
        }
        for (link, target) in &links {
            elements += &format!("<ownedAttribute xmi:id=\"{link}.to\" type=\"p{target}\" association=\"{link}\"/>\n");
        }
        elements += "</packagedElement>\n";
        stereotypes += &format!("<WAE:ClientPage xmi:id=\"s{page}\" base_Class=\"p{page}\" home=\"{}\"/>\n", page == 0);
        for (link, _) in &links {
            elements += &format!(
                "<packagedElement xmi:type=\"uml:Association\" xmi:id=\"{link}\" memberEnd=\"{link}.to {link}.from\">\
                 <ownedEnd xmi:id=\"{link}.from\" type=\"p{page}\" association=\"{link}\"/></packagedElement>\n"
            );
            stereotypes += &format!("<WAE:Link xmi:id=\"s{link}\" base_Association=\"{link}\"/>\n");
        }
    }
    format!(
        r#"<xmi:XMI xmi:version="2.1" xmlns:xmi="http://schema.omg.org/spec/XMI/2.1" xmlns:uml="http://www.eclipse.org/uml2/3.0.0/UML"
xmlns:WAE="http:///schemas/WAE/1"><uml:Model xmi:id="site" name="site">{elements}</uml:Model>{stereotypes}</xmi:XMI>"#
    )
}
