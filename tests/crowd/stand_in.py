"""A server with MTurk's API, limits and errors, for boto3 to call on loopback."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from crowd.bench import submission

ANSWERS = (
    "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2005-10-01/QuestionFormAnswers.xsd"
)
PAGE = 3  # A reply may hold fewer than were asked for.


class Refused(Exception):
    pass


def page_of(hit):
    return ElementTree.fromstring(hit["Question"]).findtext("{*}HTMLContent")


def data_of(hit):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page_of(hit))[1])


class StandIn:
    def __init__(self):
        self.hits, self.assignments, self.qualifications, self.tokens = {}, [], {}, {}
        self.calls, self.payments = [], []
        self.workers = []
        """They take every HIT that they may, whenever it is looked at."""
        self.respond = lambda worker, tasks: json.dumps([submission(task) for task in tasks])
        self.fault = lambda operation: None
        """May return a status to answer with at once, or "lost" to do the work and drop the reply."""
        self.funded = True
        self.lock = threading.RLock()
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                with stand_in.lock:
                    status, reply = stand_in.handle(self.headers["X-Amz-Target"].split(".")[1], request)
                if status:
                    self.send_response(status)
                    self.end_headers()
                    self.wfile.write(json.dumps(reply).encode())

            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(page_of(stand_in.hits[self.path[1:].partition("?")[0]]).encode())

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def handle(self, operation, request):
        self.calls.append(operation)
        fault = self.fault(operation)
        if isinstance(fault, int):
            return fault, {"__type": "ServiceFault" if fault >= 500 else "ThrottlingException"}
        try:
            reply = getattr(self, operation)(**request) or {}
        except Refused as refusal:
            code = f"AWS.MechanicalTurk.{refusal}"
            return 400, {"__type": "RequestError", "Message": str(refusal), "TurkErrorCode": code}
        return (None if fault == "lost" else 200), reply

    def paged(self, field, items, NextToken="0", MaxResults=10, **_):
        assert MaxResults <= 100
        start = int(NextToken)
        page = items[start : start + PAGE]
        return {field: page} | ({"NextToken": str(start + PAGE)} if page else {})  # The last page is empty.

    def work_on(self, hit):
        return [found for found in self.assignments if found["HITId"] == hit["HITId"]]

    def is_open(self, hit):
        return hit["Expiration"] > time.time() and len(self.work_on(hit)) < hit["MaxAssignments"]

    def submit(self, hit, worker, text):
        answer = f"<QuestionIdentifier>verdicts</QuestionIdentifier><FreeText>{escape(text)}</FreeText>"
        self.assignments.append(
            {
                "AssignmentId": f"S{len(self.assignments)}",
                "HITId": hit["HITId"],
                "WorkerId": worker,
                "AssignmentStatus": "Submitted",
                "Answer": '<?xml version="1.0" encoding="ASCII"?>'
                f'<QuestionFormAnswers xmlns="{ANSWERS}"><Answer>{answer}</Answer></QuestionFormAnswers>',
            }
        )

    def cents_paid(self):
        return sum(cents + max(1, round(cents * 0.2)) for _, cents in self.payments)

    def CreateHIT(self, UniqueRequestToken, **hit):
        assert len(hit["Question"].encode()) <= 65_535 and re.fullmatch(r"\d+\.\d\d", hit["Reward"])
        assert len(UniqueRequestToken) <= 64 and len(hit["QualificationRequirements"]) <= 10
        assert hit["LifetimeInSeconds"] >= 30
        if UniqueRequestToken in self.tokens:
            raise Refused(f"HitAlreadyExists {self.tokens[UniqueRequestToken]}")
        if not self.funded:
            raise Refused("InsufficientFunds")
        name = self.tokens[UniqueRequestToken] = f"H{len(self.hits)}"
        self.hits[name] = hit | {"HITId": name, "Expiration": time.time() + hit["LifetimeInSeconds"]}
        return {"HIT": {"HITId": name}}

    def GetHIT(self, HITId):
        if HITId not in self.hits:
            raise Refused("HITDoesNotExist")
        hit = self.hits[HITId]
        barred = {found["WorkerId"] for found in self.work_on(hit)}
        for requirement in hit["QualificationRequirements"]:
            assert requirement["Comparator"] == "DoesNotExist"
            barred |= self.qualifications[requirement["QualificationTypeId"]]
        for worker in self.workers:
            if worker not in barred and self.is_open(hit):
                self.submit(hit, worker, self.respond(worker, data_of(hit)["tasks"]))
        status = "Assignable" if self.is_open(hit) else "Reviewable"
        return {"HIT": hit | {"HITStatus": status, "NumberOfAssignmentsPending": 0}}

    def ListHITs(self, **paging):
        return self.paged("HITs", list(self.hits.values()), **paging)

    def ListAssignmentsForHIT(self, HITId, **paging):
        return self.paged("Assignments", self.work_on(self.hits[HITId]), **paging)

    def ApproveAssignment(self, AssignmentId):
        assignment = self.assignments[int(AssignmentId[1:])]
        if assignment["AssignmentStatus"] != "Submitted":
            raise Refused("InvalidAssignmentState")
        assignment["AssignmentStatus"] = "Approved"
        self.payments.append((AssignmentId, round(100 * float(self.hits[assignment["HITId"]]["Reward"]))))

    def CreateAdditionalAssignmentsForHIT(self, HITId, NumberOfAdditionalAssignments, UniqueRequestToken):
        hit = self.hits[HITId]
        if UniqueRequestToken in self.tokens:
            raise Refused("DuplicateCall")
        if not self.funded:
            raise Refused("InsufficientFunds")
        if hit["MaxAssignments"] < 10 <= hit["MaxAssignments"] + NumberOfAdditionalAssignments:
            raise Refused("InvalidMaximumAssignmentsIncrease")
        self.tokens[UniqueRequestToken] = HITId
        hit["MaxAssignments"] += NumberOfAdditionalAssignments

    def UpdateExpirationForHIT(self, HITId, ExpireAt):
        self.hits[HITId]["Expiration"] = ExpireAt

    def CreateQualificationType(self, Name, **_):
        if Name in self.qualifications:
            raise Refused("QualificationTypeAlreadyExists")
        self.qualifications[Name] = set()

    def ListQualificationTypes(self, Query, **paging):
        found = [{"Name": name, "QualificationTypeId": name} for name in self.qualifications if Query in name]
        return self.paged("QualificationTypes", found, **paging)

    def AssociateQualificationWithWorker(self, QualificationTypeId, WorkerId, IntegerValue, SendNotification):
        assert not SendNotification
        self.qualifications[QualificationTypeId].add(WorkerId)
