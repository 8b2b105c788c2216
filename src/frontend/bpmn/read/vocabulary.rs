//! What the reader does with each element and attribute of BPMN 2.0's schema, and with the extensions of tools.

use crate::source::vocabulary::Treatment::{Abstracted, NoEffect, Read};
use crate::source::vocabulary::Vocabulary;

const AVAILABILITY: &str = "an activity starts whether or not the data objects that it reads are there";

pub const VOCABULARY: Vocabulary = Vocabulary {
    groups: &[
        ("TASK", "task userTask manualTask serviceTask scriptTask businessRuleTask sendTask receiveTask"),
        ("SUB_PROCESS", "subProcess adHocSubProcess transaction"),
        ("ACTIVITY", "TASK SUB_PROCESS callActivity"),
        ("CATCH", "startEvent intermediateCatchEvent boundaryEvent"),
        ("EVENT", "CATCH intermediateThrowEvent endEvent"),
        ("GATEWAY", "exclusiveGateway parallelGateway inclusiveGateway complexGateway eventBasedGateway"),
        ("NODE", "ACTIVITY EVENT GATEWAY"),
        ("ENGINES", "camunda.org/schema/1.0 operaton.org/schema/1.0 cibseven.org/schema/1.0 activiti.org flowable.org"),
        (
            "DEFINITION",
            "messageEventDefinition timerEventDefinition conditionalEventDefinition signalEventDefinition \
             errorEventDefinition escalationEventDefinition linkEventDefinition terminateEventDefinition \
             cancelEventDefinition compensateEventDefinition",
        ),
    ],
    rows: &[
        ("*", Read, "@id @name extensionElements"),
        ("*", NoEffect, "documentation auditing monitoring categoryValueRef"),
        ("definitions", Read, "process collaboration extension DEFINITION"),
        (
            "definitions",
            NoEffect,
            "@targetNamespace @expressionLanguage @typeLanguage @exporter @exporterVersion import BPMNDiagram \
             relationship message signal error escalation itemDefinition dataStore interface endPoint resource \
             category correlationProperty partnerEntity partnerRole globalTask globalUserTask globalManualTask \
             globalScriptTask globalBusinessRuleTask globalConversation",
        ),
        ("extension", NoEffect, "@definition @mustUnderstand=false @mustUnderstand=0"),
        ("collaboration", Read, "participant messageFlow"),
        (
            "collaboration",
            NoEffect,
            "@isClosed association group textAnnotation conversation subConversation callConversation \
             conversationLink conversationAssociation participantAssociation messageFlowAssociation correlationKey \
             choreographyRef",
        ),
        ("participant", Read, "@processRef participantMultiplicity"),
        ("participant", NoEffect, "interfaceRef endPointRef"),
        ("participantMultiplicity", Read, "@minimum @maximum"),
        ("messageFlow", Read, "@sourceRef @targetRef @messageRef"),
        ("process SUB_PROCESS", Read, "NODE sequenceFlow"),
        (
            "process SUB_PROCESS",
            NoEffect,
            "laneSet association group textAnnotation dataObject dataObjectReference dataStoreReference",
        ),
        (
            "process",
            NoEffect,
            "@processType @isClosed @isExecutable @definitionalCollaborationRef supports supportedInterfaceRef \
             ioBinding correlationSubscription",
        ),
        ("process ACTIVITY", NoEffect, "ioSpecification property resourceRole performer humanPerformer potentialOwner"),
        ("sequenceFlow", Read, "@sourceRef @targetRef"),
        ("sequenceFlow", NoEffect, "@isImmediate"),
        // What is inside an expression, a mapping or a form has a reader of its own, so it is not looked up here.
        ("sequenceFlow", NoEffect, "conditionExpression"),
        ("complexGateway", NoEffect, "activationCondition"),
        ("NODE", NoEffect, "incoming outgoing"),
        (
            "ACTIVITY",
            Read,
            "@default @isForCompensation? @startQuantity @completionQuantity standardLoopCharacteristics \
             multiInstanceLoopCharacteristics",
        ),
        ("ACTIVITY EVENT", Abstracted(AVAILABILITY), "dataInputAssociation"),
        ("ACTIVITY EVENT", NoEffect, "dataOutputAssociation"),
        ("TASK", NoEffect, "@implementation @operationRef @messageRef @scriptFormat script rendering"),
        ("receiveTask eventBasedGateway", Read, "@instantiate?"),
        ("callActivity", Read, "@calledElement"),
        ("SUB_PROCESS", Read, "@triggeredByEvent?"),
        ("transaction", NoEffect, "@method"),
        ("adHocSubProcess", Read, "@ordering=Parallel @ordering=Sequential @cancelRemainingInstances?"),
        ("adHocSubProcess", NoEffect, "completionCondition"),
        ("standardLoopCharacteristics", Read, "@testBefore? @loopMaximum"),
        ("standardLoopCharacteristics", NoEffect, "loopCondition"),
        // With any other `behavior`, instances throw events as they complete.
        ("multiInstanceLoopCharacteristics", Read, "@isSequential? @behavior=All"),
        (
            "multiInstanceLoopCharacteristics",
            NoEffect,
            "loopCardinality completionCondition loopDataInputRef loopDataOutputRef inputDataItem outputDataItem",
        ),
        ("GATEWAY", NoEffect, "@gatewayDirection"),
        ("exclusiveGateway inclusiveGateway complexGateway", Read, "@default"),
        ("eventBasedGateway", Read, "@eventGatewayType=Exclusive @eventGatewayType=Parallel"),
        ("EVENT", Read, "DEFINITION eventDefinitionRef"),
        ("EVENT", NoEffect, "property dataInput dataOutput inputSet outputSet"),
        ("CATCH", Read, "@parallelMultiple?"),
        ("startEvent", Read, "@isInterrupting?"),
        ("boundaryEvent", Read, "@attachedToRef @cancelActivity?"),
        ("messageEventDefinition", NoEffect, "@messageRef operationRef"),
        ("timerEventDefinition", NoEffect, "timeDate timeDuration timeCycle"),
        ("conditionalEventDefinition", NoEffect, "condition"),
        ("signalEventDefinition", Read, "@signalRef"),
        ("errorEventDefinition", Read, "@errorRef"),
        ("escalationEventDefinition", Read, "@escalationRef"),
        ("linkEventDefinition", NoEffect, "source target"),
        ("compensateEventDefinition", Read, "@activityRef @waitForCompletion?"),
    ],
    extensions: &[
        // Editors, which add layout, descriptions and figures for simulation.
        (
            "/BPMN/non-normative/ bpmn.io/schema camunda.org/schema/modeler signavio.com trisotech.com \
             boc-group.com itp-commerce.com w4.eu softwareag.com/aris bpmn.sourceforge.net bpsim.org \
             openapis.org omg.org/XMI",
            NoEffect,
            "*",
        ),
        // Engines: who or what does a task, forms, jobs and versions; and what the reader of mappings takes.
        (
            "ENGINES",
            NoEffect,
            "@assignee @candidateUsers @candidateGroups @candidateStarterUsers @candidateStarterGroups @initiator \
             @dueDate @followUpDate @priority @formKey @formRef @formRefBinding @formRefVersion @class @expression \
             @delegateExpression @type @topic @resource @decisionRef @decisionRefBinding @async @asyncBefore \
             @asyncAfter @exclusive @jobPriority @taskPriority @versionTag @historyTimeToLive @formFieldValidation \
             @isStartableInTasklist @diagramRelationId @modelerTemplate @modelerTemplateVersion @errorMessage \
             @calledElementBinding @caseRef @caseBinding field properties connector formData formProperty \
             potentialStarter failedJobRetryTimeCycle @resultVariable @resultVariableName @mapDecisionResult \
             @collection @elementVariable @errorCodeVariable @errorMessageVariable @escalationCodeVariable \
             @autoStoreVariables @inheritVariables @terminateAll inputOutput in out executionListener taskListener",
        ),
        (
            "camunda.org/schema/zeebe",
            NoEffect,
            "@modelerTemplate @modelerTemplateVersion @modelerTemplateIcon taskDefinition taskHeaders userTask \
             userTaskForm formDefinition assignmentDefinition priorityDefinition taskSchedule calledDecision script \
             properties versionTag subscription ioMapping loopCharacteristics calledElement executionListeners \
             taskListeners publishMessage",
        ),
    ],
};
