"""The view of a job."""

from calibrant.report.page.document import JsonObject
from calibrant.workbench.jobs.events import FIT_COMMANDS
from calibrant.workbench.jobs.manager import Job
from calibrant.workbench.project import Project
from calibrant.workbench.views.messages import serialize_error, serialize_message
from calibrant.workbench.views.outputs import read_run_overview


def build_job_view(project: Project, job: Job) -> JsonObject:
    """Return a job's state and messages.

    ``summary`` is set for a finished fit, and ``written`` is the size in bytes of a watch's table.
    """
    summary = table_size = None
    if job.argv[0] in FIT_COMMANDS and job.state == "done":
        summary = read_run_overview(project.resolve_project_path(job.output_path))
    elif (
        job.argv[0] == "watch"
        and (table := project.resolve_project_path(job.output_path)).is_file()
    ):
        table_size = table.stat().st_size
    return {
        "number": job.number,
        "serial": job.serial,
        "created": job.created,
        "action": job.action,
        "command": job.command,
        "out": job.output_path,
        "state": job.state,
        "process": job.process,
        "progress": job.progress,
        "problem": job.error and serialize_error(project, job.error),
        "notes": [serialize_message(project, message) for message in job.messages],
        "summary": summary,
        "written": table_size,
    }
