#include "analyzer/view.h"

#include "analyzer/output.h"
#include "common/cli/command.h"

G_DEFINE_INTERFACE(View, view, G_TYPE_OBJECT)

static void view_default_init(G_GNUC_UNUSED ViewInterface *interface)
{
}

const ViewInfo *view_type_info(GType type)
{
    g_autoptr(View) view = g_object_new(type, NULL);
    return ANALYZE_VIEW_GET_IFACE(view)->info;
}

bool view_run(GType type, Analysis *analysis, GError **error)
{
    g_autoptr(View) view = g_object_new(type, NULL);
    const ViewInterface *interface = ANALYZE_VIEW_GET_IFACE(view);
    if (interface->info->needs_calls && !analysis_require_calls(analysis, error))
        return false;
    if (interface->info->ignores_groups && analysis->selection->group_by)
        command_message("--%s makes no groups; --where picks the calls with one value",
                        interface->info->name);
    if (interface->info->opens_output)
        return interface->render(analysis, NULL, error);

    const char *name = interface->info->file_name;
    g_autofree char *file_name =
        g_strconcat(name, strchr(name, '.') ? "" : output_suffix(analysis->request), NULL);
    g_auto(Output) output = {0};
    return output_open(&output, analysis->request, file_name, error) &&
           interface->render(analysis, output.stream, error) && output_commit(&output, error);
}
